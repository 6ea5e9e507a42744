#include "lib/formats/dtrace.h"

#include "lib/formats/printed_frame.h"

#define HEAD_BYTES (1 << 20)

typedef struct {
    ProfileFile *file;
    FileBuilder *builder;
    Profile *profile;
    GArray *frames; /* of the entry being read */
    size_t first_line;
} Reader;

static void reader_clear(Reader *reader)
{
    file_builder_free(reader->builder);
    g_clear_pointer(&reader->file, profile_file_free);
    g_array_unref(reader->frames);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

static bool is_indented(Span line)
{
    return span_starts(line, " ") || span_starts(line, "\t");
}

/* "libc.so.1`read+0x15", or a bare address. */
static bool is_surely_frame(Span text)
{
    uint64_t address;
    Span rest = text, module = span_take_until(&rest, '`');
    if (!span_length(rest))
        return span_starts(text, "0x") && span_to_address(text, &address);
    return span_length(module) && !span_ends(module, " ") && !span_find(rest, "`");
}

bool dtrace_recognize(GBytes *bytes)
{
    bool after_frame = false;
    int64_t value;
    for (Lines lines = {span_head(span_of_bytes(bytes), HEAD_BYTES)}; lines_next(&lines);) {
        Span text = span_trim(lines.line);
        if (after_frame && is_indented(lines.line) && span_to_integer(text, &value))
            return true;
        after_frame = is_indented(lines.line) && is_surely_frame(text);
    }
    return false;
}

static void read_frame(Reader *reader, Span text)
{
    PrintedFrame printed = {text};
    if (span_find(text, "`"))
        printed.binary = span_take_until(&printed.symbol, '`');
    static const char *const KERNELS[] = {"unix", "genunix", "kernel", "mach_kernel", "vmlinux"};
    for (size_t i = 0; i < G_N_ELEMENTS(KERNELS); i++)
        printed.kind = span_is(printed.binary, KERNELS[i]) ? FRAME_KERNEL : printed.kind;
    FrameId frame = printed_frame_add(&printed, reader->builder, reader->file->table);
    g_array_append_val(reader->frames, frame);
}

static void drop_entry(Reader *reader)
{
    if (reader->frames->len)
        profile_file_skip(reader->file, reader->first_line);
    g_array_set_size(reader->frames, 0);
    file_builder_take_labels(reader->builder);
}

/* "  0  64091   :tick-60s", below the heading "CPU ID FUNCTION:NAME". */
static bool is_probe(Span text)
{
    Span cpu = span_take_word(&text);
    Span id = span_take_word(&text);
    return span_only(cpu, G_CSET_DIGITS) && span_only(id, G_CSET_DIGITS) && span_find(text, ":");
}

/* An empty line ends nothing: it also parts stack() from ustack(). */
static void read_line(Reader *reader, Span line, size_t number)
{
    Span text = span_trim(line);
    int64_t value;
    if (!span_length(text))
        return;
    if (!is_indented(line) || is_probe(text)) {
        drop_entry(reader);
    } else if (span_to_integer(text, &value)) {
        StackId stack = file_builder_stack_from_leaf(reader->builder, reader->frames, false);
        profile_add(reader->profile, stack, file_builder_take_labels(reader->builder), value);
        g_array_set_size(reader->frames, 0);
    } else if (is_surely_frame(text) || span_starts(line, "              ")) {
        reader->first_line = reader->frames->len ? reader->first_line : number;
        read_frame(reader, text);
    } else {
        /* A key, such as execname. One after the stacks has the value on its line. */
        Span key = text;
        bool ends = reader->frames->len && span_to_integer(span_take_last_word(&key), &value);
        g_autofree char *label = span_to_string(ends ? key : text);
        file_builder_label(reader->builder, stack_table_add_string(reader->file->table, "key1"),
                           label);
        if (ends)
            read_line(reader, (Span){key.end, text.end}, number);
    }
}

ProfileFile *dtrace_decode(GBytes *bytes, GError **error)
{
    ProfileFile *file = profile_file_new();
    g_auto(Reader) reader = {file, file_builder_new(file),
                             profile_file_add(file, "samples", "count"),
                             g_array_new(FALSE, FALSE, sizeof(FrameId))};
    for (Lines lines = {span_of_bytes(bytes)}; lines_next(&lines);) {
        read_line(&reader, lines.line, lines.number);
        if (!file_builder_check(reader.builder, error))
            return NULL;
    }
    drop_entry(&reader);
    file->is_untyped = true;
    if (file->skipped)
        profile_file_warn(file, "skipped stacks that had no value: %zu, starting at line %zu",
                          file->skipped, file->first_skipped_line);
    file_builder_finish(reader.builder);
    return g_steal_pointer(&reader.file);
}
