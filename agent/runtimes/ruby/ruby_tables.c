#include "agent/runtimes/ruby/ruby_tables.h"

#include <string.h>

#define MAX_DATA_BYTES (256 << 10)
#define MAX_SYMBOL_COUNT (1 << 28)
#define FIRST_NAMED_SYMBOL 169 /* those before it are operators */
#define SYMBOL_TAG_BITS 8
#define SEARCHED_VM_WORDS 256
#define NO_SHAPE UINT32_MAX

/* The address of an array's items, or 0. */
static uint64_t items_of(ProcessMemory *memory, uint64_t address)
{
    struct ruby_object array;
    return peek_bytes(memory, address, &array, sizeof array) &&
                   (array.flags & RUBY_TYPE_MASK) == RUBY_ARRAY
               ? RUBY_ARRAY_ITEMS(&array, address)
               : 0;
}

static bool string_is(ProcessMemory *memory, const struct ruby_layout *layout, uint64_t address,
                      const char *text)
{
    struct ruby_object string;
    char bytes[16];
    size_t size = strlen(text);
    return address > UINT16_MAX && peek_bytes(memory, address, &string, sizeof string) &&
           (string.flags & RUBY_TYPE_MASK) == RUBY_STRING &&
           RUBY_STRING_LENGTH(&string, layout->short_strings) == size && size <= sizeof bytes &&
           peek_bytes(memory, RUBY_STRING_BYTES(&string, address, layout->short_strings), bytes,
                      size) &&
           memcmp(bytes, text, size) == 0;
}

/* The items of a table's first row, if `table` is that of symbols. An operator's number there is
 * its character. */
static uint64_t first_row(ProcessMemory *memory, const struct ruby_layout *layout, uint64_t table)
{
    uint64_t rows = items_of(memory, table);
    uint64_t row = rows ? items_of(memory, peek_pointer(memory, rows)) : 0;
    uint64_t plus = row ? peek_pointer(memory, row + 2 * sizeof row * '+') : 0;
    return string_is(memory, layout, plus, "+") ? row : 0;
}

/* ruby_global_symbols has a count, a hash table and then the table. */
static uint64_t find_symbols(const RubyImage *image, ProcessMemory *memory,
                             const struct ruby_layout *layout, uint64_t *row)
{
    uint64_t start = image->data_start & -sizeof start;
    size_t count = MIN(image->data_end - start, MAX_DATA_BYTES) / sizeof start;
    g_autofree uint64_t *words = g_new(uint64_t, count + 1);
    if (!peek_bytes(memory, start, words, count * sizeof *words))
        return 0;
    for (size_t i = 2; i < count && memory->reads_left > 0 && !memory->blocked; i++) {
        uint64_t symbols = words[i - 2], lower = MIN(words[i - 1], words[i]);
        if (symbols >= FIRST_NAMED_SYMBOL && symbols < MAX_SYMBOL_COUNT && lower > UINT16_MAX &&
            words[i] % sizeof start == 0 && (*row = first_row(memory, layout, words[i])))
            return start + i * sizeof start;
    }
    return 0;
}

/* For a symbol that the interpreter makes early. */
static uint64_t find_id(ProcessMemory *memory, const struct ruby_layout *layout, uint64_t row,
                        const char *name)
{
    for (uint64_t i = FIRST_NAMED_SYMBOL; i < RUBY_SYMBOLS_IN_A_ROW && !memory->blocked; i++) {
        uint64_t entry[2];
        if (!peek_bytes(memory, row + i * sizeof entry, entry, sizeof entry))
            break;
        if (string_is(memory, layout, entry[0], name))
            return entry[1] >> SYMBOL_TAG_BITS;
    }
    return 0;
}

/* The VM has the array of shapes, then the root shape, which is its first, then their count. */
static uint64_t find_shapes(ProcessMemory *memory, const RuntimeProcess *process)
{
    Export variable = binary_export(process->binary, EXPORT_ruby_current_vm_ptr);
    uint64_t vm = peek_pointer(memory, process->bias + variable.address), words[SEARCHED_VM_WORDS];
    if (!vm || !peek_bytes(memory, vm, words, sizeof words))
        return 0;
    for (size_t i = 0; i + 2 < SEARCHED_VM_WORDS; i++)
        if (words[i] > UINT16_MAX && words[i] == words[i + 1] && words[i] - vm >= sizeof words &&
            (uint32_t)words[i + 2] &&
            peek_number(memory, words[i] + RUBY_SHAPE_BYTES - 4, 4) == NO_SHAPE)
            return words[i];
    return 0;
}

bool ruby_tables_find(const RubyImage *image, ProcessMemory *memory, const RuntimeProcess *process,
                      struct ruby_process *settings)
{
    const struct ruby_layout *layout = &settings->layout;
    uint64_t row = 0, symbols = find_symbols(image, memory, layout, &row);
    if (!symbols)
        return false;
    if (layout->class_store != RUBY_CLASS_FIELDS) {
        settings->name_id = find_id(memory, layout, row, "__classpath__");
        settings->object_id = find_id(memory, layout, row, "__attached__");
        if (!settings->name_id || !settings->object_id)
            return false;
    }
    if (layout->class_store == RUBY_CLASS_SHAPE) {
        settings->shapes = find_shapes(memory, process);
        if (!settings->shapes)
            return false;
    }
    settings->symbols = symbols;
    return true;
}
