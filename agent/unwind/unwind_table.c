/* Lists every stretch of code that something describes, sorts the list, and then has each stretch
 * write its rows, so that the rows, which are ten times as many, never need sorting. */
#include "agent/unwind/unwind_table.h"

#include "agent/unwind/cfi_rows.h"
#include "agent/unwind/code_rows.h"
#include "agent/unwind/go_rows.h"
#include "agent/unwind/managed_rows.h"
#include "lib/base/error.h"

/* How much code at the entry point is taken to be the start-up routine, if nothing says. */
#define MAX_ENTRY_SIZE 80

/* Of two that start at one address, the earlier in this list is used. */
typedef enum {
    FROM_GO,
    FROM_EH_INDEX,
    FROM_EH_FRAME,
    FROM_DEBUG_FRAME,
    FROM_PLT,
    FROM_STUBS,
    FROM_ENTRY_POINT,
    FROM_CODE,
} Source;

typedef struct {
    uint32_t start, end;
    uint32_t source;
    uint32_t position; /* an entry's address or offset, or a Go function's number */
} Stretch;

typedef struct {
    const ElfFile *binary;
    const Architecture *architecture;
    GoTable go;
    CfiSection eh_frame, debug_frame;
    GArray *stretches;
} Builder;

struct UnwindTable {
    RowWriter writer;
};

static const Architecture *architecture_of(const ElfFile *binary)
{
    const GElf_Ehdr *header = elf_file_header(binary);
    if (header->e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    if (header->e_machine == EM_X86_64)
        return &ARCHITECTURE_X86_64;
    return header->e_machine == EM_AARCH64 ? &ARCHITECTURE_ARM64 : NULL;
}

static void add_stretch(Builder *builder, uint64_t start, uint64_t end, Source source,
                        uint64_t position)
{
    if (start && start < end && end <= UINT32_MAX && position <= UINT32_MAX)
        g_array_append_val(builder->stretches, ((Stretch){start, end, source, position}));
}

static void list_cfi(Builder *builder, CfiSection *section, Source source)
{
    CfiEntry entry;
    CfiRead read;
    for (uint64_t at = 0, next = 0; (read = cfi_read(section, &next, &entry)) != CFI_END; at = next)
        if (read == CFI_FUNCTION)
            add_stretch(builder, entry.start, entry.end, source, at);
}

/* The index wins. After BOLT the entries are in several places, and some describe replaced code. */
static void list_eh_frame(Builder *builder)
{
    builder->eh_frame = cfi_eh_frame(builder->binary);
    CfiIndex index = cfi_index(builder->binary);
    if (!index.count)
        list_cfi(builder, &builder->eh_frame, FROM_EH_FRAME);
    for (size_t row = 0; row < index.count; row++) {
        uint64_t address = cfi_index_entry(&index, row);
        CfiEntry entry;
        if (cfi_read_loaded(&builder->eh_frame, builder->binary, address, &entry))
            add_stretch(builder, entry.start, entry.end, FROM_EH_INDEX, address);
    }
}

static void list_go(Builder *builder)
{
    GoFunction function;
    for (uint32_t i = 0; i < builder->go.function_count; i++)
        if (go_table_function(&builder->go, i, &function) && function.frame_sizes)
            add_stretch(builder, function.entry, function.end, FROM_GO, i);
}

static void list_section(Builder *builder, const char *name, Source source)
{
    ElfRange range = elf_file_section(builder->binary, name);
    add_stretch(builder, range.address, range.address + range.bytes.size, source, 0);
}

static int compare_stretches(const void *a, const void *b)
{
    const Stretch *left = a, *right = b;
    if (left->start != right->start)
        return left->start < right->start ? -1 : 1;
    return (int)left->source - (int)right->source;
}

/* The stretches of .text that nothing describes. The list must be sorted. */
static GArray *find_gaps(const Builder *builder, ElfRange text, uint64_t *total_size)
{
    GArray *gaps = g_array_new(false, false, sizeof(Stretch));
    uint64_t covered = text.address, text_end = MIN(text.address + text.bytes.size, UINT32_MAX);
    for (guint i = 0; i <= builder->stretches->len && covered < text_end; i++) {
        Stretch next = i < builder->stretches->len ? g_array_index(builder->stretches, Stretch, i)
                                                   : (Stretch){text_end, text_end};
        uint64_t end = MIN(next.start, text_end);
        if (end >= covered + MIN_GAP) {
            g_array_append_val(gaps, ((Stretch){covered, end, FROM_CODE}));
            *total_size += end - covered;
        }
        covered = MAX(covered, next.end);
    }
    return gaps;
}

static bool has_interpreter(const ElfFile *binary)
{
    size_t count;
    const GElf_Phdr *segments = elf_file_segments(binary, &count);
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_INTERP)
            return true;
    return false;
}

/* Code is followed in a binary that is mostly undescribed, and in one that has musl linked in,
 * which shows as a static program with an undescribed start. Gaps in other binaries hold generated
 * code such as V8's, which keeps frame pointers but not the calling convention. */
static void list_undescribed(Builder *builder)
{
    ElfRange text = elf_file_section(builder->binary, ".text");
    uint64_t entry = elf_file_header(builder->binary)->e_entry, size = 0, entry_end = 0;
    g_autoptr(GArray) gaps = find_gaps(builder, text, &size);
    for (guint i = 0; i < gaps->len; i++) {
        const Stretch *gap = &g_array_index(gaps, Stretch, i);
        if (entry >= gap->start && entry < gap->end)
            entry_end = MIN(gap->end, entry + MAX_ENTRY_SIZE);
    }

    bool follow = size > text.bytes.size / 2 || (entry_end && !has_interpreter(builder->binary));
    if (!follow || size > MAX_FOLLOWED_CODE_BYTES) {
        add_stretch(builder, entry, entry_end, FROM_ENTRY_POINT, 0);
        return;
    }
    for (guint i = 0; i < gaps->len; i++) {
        const Stretch *gap = &g_array_index(gaps, Stretch, i);
        for (uint64_t done = 0, all = gap->end - gap->start; done < all;
             done += FOLLOWED_PIECE_BYTES)
            add_stretch(builder, gap->start + done,
                        gap->start + MIN(all, done + FOLLOWED_PIECE_BYTES), FROM_CODE, 0);
    }
}

static void list_stretches(Builder *builder, const ElfFile *debug_file)
{
    bool is_go = go_table_open(&builder->go, builder->binary);
    if (is_go)
        list_go(builder);
    list_eh_frame(builder);

    /* Go's .debug_frame only repeats its pclntab, and knows nothing of stack switches. */
    if (!is_go) {
        builder->debug_frame = cfi_debug_frame(builder->binary);
        if (!builder->debug_frame.range.bytes.size && debug_file)
            builder->debug_frame = cfi_debug_frame(debug_file);
        list_cfi(builder, &builder->debug_frame, FROM_DEBUG_FRAME);
    }
    list_section(builder, ".plt", FROM_PLT);
    list_section(builder, ".plt.sec", FROM_STUBS);
    list_section(builder, ".plt.got", FROM_STUBS);
    list_section(builder, ".iplt", FROM_STUBS);
    g_array_sort(builder->stretches, compare_stretches);
    list_undescribed(builder);
    g_array_sort(builder->stretches, compare_stretches);
}

static ElfRange code_of(const ElfFile *binary, const Stretch *stretch)
{
    Span bytes = span_slice(elf_file_at(binary, stretch->start), 0, stretch->end - stretch->start);
    return (ElfRange){bytes, stretch->start};
}

static void write_stretch(Builder *builder, const Stretch *stretch, RowWriter *writer)
{
    const Architecture *architecture = builder->architecture;
    uint64_t position = stretch->position;
    GoFunction function;
    CfiEntry entry;
    switch ((Source)stretch->source) {
    case FROM_GO:
        if (go_table_function(&builder->go, position, &function))
            go_rows_write(writer, architecture, &builder->go, &function);
        break;
    case FROM_EH_INDEX:
        if (cfi_read_loaded(&builder->eh_frame, builder->binary, position, &entry))
            cfi_rows_write(writer, architecture, &entry);
        break;
    case FROM_EH_FRAME:
    case FROM_DEBUG_FRAME:
        if (cfi_read(stretch->source == FROM_EH_FRAME ? &builder->eh_frame : &builder->debug_frame,
                     &position, &entry) == CFI_FUNCTION)
            cfi_rows_write(writer, architecture, &entry);
        break;
    case FROM_PLT:
        architecture->write_plt(writer, elf_file_section(builder->binary, ".plt"));
        break;
    case FROM_STUBS:
        row_writer_add(writer, stretch->start, architecture->entry_rule);
        break;
    case FROM_ENTRY_POINT:
        row_writer_add(writer, stretch->start, (struct unwind_rule){.kind = UNWIND_END});
        break;
    case FROM_CODE:
        code_rows_write(writer, architecture, code_of(builder->binary, stretch),
                        elf_file_header(builder->binary)->e_entry);
        break;
    }
}

static bool write_native(RowWriter *writer, const ElfFile *binary, const ElfFile *debug_file)
{
    g_autoptr(GArray) stretches = g_array_new(false, false, sizeof(Stretch));
    Builder builder = {binary, architecture_of(binary), .stretches = stretches};
    if (!builder.architecture)
        return false;
    list_stretches(&builder, debug_file);
    for (guint i = 0; i < stretches->len; i++) {
        const Stretch *stretch = &g_array_index(stretches, Stretch, i);
        if (row_writer_begin(writer, stretch->start, stretch->end))
            write_stretch(&builder, stretch, writer);
    }
    return true;
}

UnwindTable *unwind_table_build(const ElfFile *binary, const ElfFile *debug_file,
                                const ManagedFile *managed, GError **error)
{
    g_autoptr(UnwindTable) table = g_new(UnwindTable, 1);
    row_writer_init(&table->writer);
    if (binary && !write_native(&table->writer, binary, debug_file)) {
        fail_with(error, KILN_ERROR_INVALID, "only x86-64 and arm64 code can be unwound");
        return NULL;
    }
    if (managed)
        managed_rows_write(&table->writer, managed);
    row_writer_finish(&table->writer);
    if (table->writer.overflowed) {
        fail_with(error, KILN_ERROR_LIMIT, "the unwind table needs over %u rows or %u rules",
                  UNWIND_MAX_ROWS, UNWIND_MAX_RULES);
        return NULL;
    }
    return g_steal_pointer(&table);
}

void unwind_table_free(UnwindTable *table)
{
    row_writer_clear(&table->writer);
    g_free(table);
}

const struct unwind_row *unwind_table_rows(const UnwindTable *table, size_t *count)
{
    *count = table->writer.rows->len;
    return (const struct unwind_row *)table->writer.rows->data;
}

const struct unwind_rule *unwind_table_rules(const UnwindTable *table, size_t *count)
{
    *count = table->writer.rules.count;
    return table->writer.rules.entries;
}
