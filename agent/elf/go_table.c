#include "agent/elf/go_table.h"

#include "agent/elf/sorted.h"

#define WORD 8
#define HEADER_PREFIX 8 /* the magic number, two zeros, the instruction size, the pointer size */
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
#define FUNCDATA_INLINE_TREE_1_13 4

/* Positions in runtime.moduledata, in words. */
#define MODULE_FUNCTION_NAMES 1
#define MODULE_TEXT 22
#define MODULE_FUNCTION_DATA_1_18 38
#define MODULE_FUNCTION_DATA_1_20 40

static bool read_prefix(GoTable *table, Span bytes)
{
    static const uint32_t magics[] = {
        [GO_1_2] = 0xfffffffb,
        [GO_1_16] = 0xfffffffa,
        [GO_1_18] = 0xfffffff0,
        [GO_1_20] = 0xfffffff1,
    };
    uint64_t magic = span_uint(bytes, 0, 6), instruction_size = span_uint(bytes, 6, 1);
    for (size_t layout = 0; layout < G_N_ELEMENTS(magics); layout++) {
        if (magic != magics[layout])
            continue;
        *table = (GoTable){.layout = layout, .instruction_size = instruction_size};
        return (instruction_size == 1 || instruction_size == 4) && span_uint(bytes, 7, 1) == WORD;
    }
    return false;
}

/* The size of an address in the function index, and at the start of a function's record. */
static size_t address_size(const GoTable *table)
{
    return table->layout >= GO_1_18 ? 4 : WORD;
}

static bool read_header(GoTable *table, Span bytes)
{
    if (!read_prefix(table, bytes))
        return false;
    Cursor header = cursor_at(bytes, HEADER_PREFIX);
    uint64_t count = cursor_uint(&header, WORD);
    if (table->layout == GO_1_2) {
        table->names = table->files = table->values = table->functions = bytes;
        table->function_index = header.rest;
        table->units = span_from(bytes, span_uint(header.rest, (2 * count + 1) * WORD, 4));
    } else {
        cursor_uint(&header, WORD); /* the number of files */
        if (table->layout >= GO_1_18)
            table->text = cursor_uint(&header, WORD);
        table->names = span_from(bytes, cursor_uint(&header, WORD));
        table->units = span_from(bytes, cursor_uint(&header, WORD));
        table->files = span_from(bytes, cursor_uint(&header, WORD));
        table->values = span_from(bytes, cursor_uint(&header, WORD));
        table->functions = table->function_index = span_from(bytes, cursor_uint(&header, WORD));
    }
    table->function_count = (uint32_t)count;
    return count && count < MIN(table->function_index.size / (2 * address_size(table)), UINT32_MAX);
}

/* Reads the header, and returns the table's address or 0. */
static uint64_t find_table(GoTable *table, const ElfFile *file)
{
    ElfRange range = elf_file_section(file, ".gopclntab");
    if (!range.bytes.size)
        range = elf_file_section(file, ".data.rel.ro.gopclntab");
    if (range.bytes.size)
        return read_header(table, range.bytes) ? range.address : 0;

    /* Linking a position-independent binary with the C linker merges the section into another. */
    if (!elf_file_find(file, ".noptrdata"))
        return 0;
    range = elf_file_section(file, ".data.rel.ro");
    for (size_t offset = 0; offset < range.bytes.size; offset += WORD)
        if (read_header(table, span_from(range.bytes, offset)))
            return range.address + offset;
    return 0;
}

/* runtime.moduledata has no symbol once stripped, but starts with pointers into the table. */
static uint64_t find_module(const ElfFile *file, uint64_t table_address, uint64_t names_address)
{
    ElfRange range = elf_file_section(file, ".go.module");
    if (range.bytes.size)
        return range.address;

    range = elf_file_section(file, ".noptrdata");
    for (size_t offset = 0; offset < range.bytes.size; offset += WORD)
        if (span_uint(range.bytes, offset, WORD) == table_address &&
            span_uint(range.bytes, offset + MODULE_FUNCTION_NAMES * WORD, WORD) == names_address)
            return range.address + offset;
    return elf_file_relocation_to(file, table_address);
}

bool go_table_open(GoTable *table, const ElfFile *file)
{
    uint64_t address = find_table(table, file);
    if (!address)
        return false;
    table->file = file;
    /* Go 1.13 renumbered a function's data within one layout, and also added this section. */
    if (table->layout >= GO_1_16)
        table->inline_tree_slot = FUNCDATA_INLINE_TREE;
    else if (elf_file_find(file, ".go.buildinfo"))
        table->inline_tree_slot = FUNCDATA_INLINE_TREE_1_13;
    if (table->layout < GO_1_18)
        return true;

    uint64_t names_offset = span_uint(elf_file_at(file, address), HEADER_PREFIX + 3 * WORD, WORD);
    uint64_t module = find_module(file, address, address + names_offset);
    if (module) {
        size_t word =
            table->layout == GO_1_18 ? MODULE_FUNCTION_DATA_1_18 : MODULE_FUNCTION_DATA_1_20;
        table->function_data = elf_file_at(file, elf_file_pointer_at(file, module + word * WORD));
        /* Since Go 1.26 the header no longer says where the code starts. */
        table->text = elf_file_pointer_at(file, module + MODULE_TEXT * WORD);
    }
    return table->text != 0;
}

static uint64_t entry_of(const GoTable *table, uint64_t number)
{
    size_t size = address_size(table);
    return table->text + span_uint(table->function_index, 2 * number * size, size);
}

/* Reads what follows the fixed part of a record: offsets of value tables, then of other data. */
static void read_inline_tables(const GoTable *table, Cursor *record, uint64_t value_table_count,
                               GoFunction *function)
{
    cursor_uint(record, 1); /* padding */
    uint64_t data_count = cursor_uint(record, 1);
    Span value_tables = cursor_take(record, 4 * value_table_count);
    uint64_t slot = table->inline_tree_slot;
    if (!slot || data_count <= slot || record->failed)
        return;
    function->inline_indexes = span_uint(value_tables, 4 * PCDATA_INLINE_INDEX, 4);
    if (table->layout >= GO_1_18) {
        function->inline_tree =
            span_from(table->function_data, span_uint(record->rest, 4 * slot, 4));
        return;
    }
    /* Older releases have aligned pointers, which read as 0 where the loader fills them in. */
    uint64_t padding = (uint64_t)(record->rest.data - table->functions.data) % WORD;
    uint64_t tree = span_uint(record->rest, padding + WORD * slot, WORD);
    if (tree)
        function->inline_tree = elf_file_at(table->file, tree);
}

bool go_table_function(const GoTable *table, uint32_t number, GoFunction *function)
{
    size_t size = address_size(table);
    uint64_t offset = span_uint(table->function_index, (2 * (uint64_t)number + 1) * size, size);
    *function = (GoFunction){.entry = entry_of(table, number), .end = entry_of(table, number + 1)};

    Cursor record = cursor_at(table->functions, offset);
    cursor_take(&record, size); /* the entry again */
    function->name = span_string(table->names, cursor_uint(&record, 4));
    cursor_take(&record, 8); /* the size of the arguments, and where deferred calls return */
    function->frame_sizes = cursor_uint(&record, 4);
    function->files = cursor_uint(&record, 4);
    function->lines = cursor_uint(&record, 4);
    uint64_t value_table_count = cursor_uint(&record, 4);
    if (table->layout >= GO_1_16) {
        function->unit = cursor_uint(&record, 4);
        function->start_line = table->layout >= GO_1_20 ? cursor_uint(&record, 4) : 0;
    }
    cursor_uint(&record, 1); /* an id for special functions, which changes between releases */
    uint8_t flags = cursor_uint(&record, 1);
    function->flags = table->layout >= GO_1_16 ? flags : 0;
    read_inline_tables(table, &record, value_table_count, function);
    return !record.failed && function->name && function->entry < function->end;
}

bool go_table_function_at(const GoTable *table, uint64_t address, GoFunction *function)
{
    size_t size = address_size(table);
    size_t count = sorted_count_up_to(table->function_index.data, table->function_count, 2 * size,
                                      size, address - table->text);
    return count && go_table_function(table, count - 1, function) && address >= function->entry &&
           address < function->end;
}

GoValues go_values(const GoTable *table, const GoFunction *function, uint32_t offset)
{
    return (GoValues){
        .end = function->entry,
        .value = -1,
        .cursor = cursor_at(offset ? table->values : (Span){0}, offset),
        .instruction_size = table->instruction_size,
    };
}

/* Each step is a zig-zag change of the value, then a count of instructions. */
bool go_values_next(GoValues *values)
{
    uint32_t change = cursor_uleb(&values->cursor);
    if (!change && values->begun)
        return false;
    values->begun = true;
    values->value = (int32_t)((uint32_t)values->value + ((change >> 1) ^ -(change & 1)));
    values->start = values->end;
    values->end += (uint64_t)(uint32_t)cursor_uleb(&values->cursor) * values->instruction_size;
    return !values->cursor.failed;
}
