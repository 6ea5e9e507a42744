#include "lib/formats/bpftrace.h"

#include "lib/base/error.h"
#include "lib/formats/printed_frame.h"

#define MAP_NAME_CHARACTERS "@" LABEL_NAME_CHARACTERS

typedef struct {
    ProfileFile *file;
    FileBuilder *builder;
    GHashTable *maps;        /* each name to its Profile */
    GHashTable *with_stacks; /* the set of those that have had one */

    /* The entry being read, if `map`. */
    Profile *map;
    size_t first_line;
    GArray *printed;       /* of PrintedFrame: the stack being read, leaf first */
    GArray *kernel, *user; /* of FrameId, leaf first */
    unsigned keys;
} Reader;

static void reader_clear(Reader *reader)
{
    file_builder_free(reader->builder);
    g_clear_pointer(&reader->file, profile_file_free);
    g_hash_table_unref(reader->maps);
    g_hash_table_unref(reader->with_stacks);
    g_array_unref(reader->printed);
    g_array_unref(reader->kernel);
    g_array_unref(reader->user);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

/* Leaves what follows "@name[". */
static bool take_map_name(Span *line, Span *name)
{
    if (!span_starts(*line, "@"))
        return false;
    Span rest = *line;
    *name = span_take_until(&rest, '[');
    if (name->end == line->end || !span_only(*name, MAP_NAME_CHARACTERS))
        return false;
    *line = rest;
    return true;
}

/* Leaves what comes before "]: 12". */
static bool take_value(Span *line, int64_t *value)
{
    Span rest = *line;
    if (!span_to_integer(span_take_last_word(&rest), value) || !span_ends(rest, "]:"))
        return false;
    *line = (Span){rest.start, rest.end - strlen("]:")};
    return true;
}

static bool is_indented(Span line)
{
    return span_starts(line, "  ") || span_starts(line, "\t");
}

bool bpftrace_recognize(GBytes *bytes)
{
    Span text = span_of_bytes(bytes), name;
    bool in_entry = false, has_frame = false;
    int64_t value;
    if (!span_find(text, "]: "))
        return false;
    for (Lines lines = {text}; lines_next(&lines);) {
        if (take_map_name(&lines.line, &name)) {
            in_entry = !take_value(&lines.line, &value);
            has_frame = false;
        } else if (is_indented(lines.line)) {
            has_frame = in_entry;
        } else if (in_entry && has_frame && take_value(&lines.line, &value)) {
            return true;
        }
    }
    return false;
}

/* Where a kernel stack starts, on x86-64 and arm64. */
static bool is_kernel_entry(const PrintedFrame *frame)
{
    static const char *const STARTS[] = {"entry_SYS",           "asm_",           "ret_from_",
                                         "secondary_startup",   "common_startup", "el0",
                                         "__secondary_switched"};
    for (size_t i = 0; i < G_N_ELEMENTS(STARTS); i++)
        if (span_starts(frame->symbol, STARTS[i]))
            return true;
    return frame->kind == FRAME_KERNEL || span_starts(frame->symbol, "0xffff");
}

/* The kernel's stack goes below the program's, whichever key it is. */
static void finish_stack(Reader *reader)
{
    PrintedFrame *printed = (PrintedFrame *)reader->printed->data;
    unsigned count = reader->printed->len;
    bool is_kernel = count && is_kernel_entry(&printed[count - 1]);
    for (unsigned i = 0; i < count; i++) {
        printed[i].kind = is_kernel ? FRAME_KERNEL : printed[i].kind;
        FrameId frame = printed_frame_add(&printed[i], reader->builder, reader->file->table);
        g_array_append_val(is_kernel ? reader->kernel : reader->user, frame);
    }
    g_array_set_size(reader->printed, 0);
}

static void read_frame(Reader *reader, Span line)
{
    /* ustack(perf) starts each line with a tab and the address. */
    PrintedFrame frame;
    if (!span_starts(line, "\t") || !printed_frame_parse(line, &frame) ||
        !span_length(frame.symbol))
        frame = (PrintedFrame){span_trim(line)};
    if (span_take_prefix(&frame.symbol, "[inlined]"))
        frame.kind = FRAME_INLINED;
    g_array_append_val(reader->printed, frame);
}

/* An empty key is a stack with no frames. */
static void read_keys(Reader *reader, Span text)
{
    while (span_length(text)) {
        Span key = span_trim(span_take_until(&text, ','));
        if (!span_length(key))
            continue;
        g_autofree char *name = g_strdup_printf("key%u", ++reader->keys);
        g_autofree char *value = span_to_string(key);
        file_builder_label(reader->builder, stack_table_add_string(reader->file->table, name),
                           value);
    }
}

/* Such as one whose value is a histogram, or is cut off. */
static void drop_entry(Reader *reader)
{
    if (reader->map)
        profile_file_skip(reader->file, reader->first_line);
    reader->map = NULL;
    file_builder_take_labels(reader->builder);
}

static bool start_entry(Reader *reader, Span name, size_t line, GError **error)
{
    drop_entry(reader);
    g_autofree char *type = span_is(name, "@") ? g_strdup("samples") : span_to_string(name);
    reader->map = g_hash_table_lookup(reader->maps, type);
    if (!reader->map) {
        if (reader->file->profiles->len == MAX_FILE_TYPES)
            return fail_with(error, KILN_ERROR_LIMIT, "it is past the limit of %d maps",
                             MAX_FILE_TYPES);
        reader->map = profile_file_add(reader->file, type, "count");
        g_hash_table_insert(reader->maps, g_steal_pointer(&type), reader->map);
    }
    reader->first_line = line;
    reader->keys = 0;
    g_array_set_size(reader->printed, 0);
    g_array_set_size(reader->kernel, 0);
    g_array_set_size(reader->user, 0);
    return true;
}

static void finish_entry(Reader *reader, int64_t value)
{
    GArray *frames = g_array_append_vals(reader->kernel, reader->user->data, reader->user->len);
    if (frames->len)
        g_hash_table_add(reader->with_stacks, reader->map);
    StackId stack = file_builder_stack_from_leaf(reader->builder, frames, false);
    profile_add(reader->map, stack, file_builder_take_labels(reader->builder), value);
    reader->map = NULL;
}

/* What is outside the maps is the script's own output. */
static bool read_line(Reader *reader, Span line, size_t number, GError **error)
{
    Span name;
    int64_t value;
    if (take_map_name(&line, &name)) {
        if (!start_entry(reader, name, number, error))
            return false;
    } else if (!reader->map || !span_length(span_trim(line))) {
        return true;
    } else if (is_indented(line)) {
        read_frame(reader, line);
        return true;
    }
    finish_stack(reader);
    bool ends = take_value(&line, &value);
    read_keys(reader, line);
    if (ends)
        finish_entry(reader, value);
    else if (span_find(line, "]:"))
        drop_entry(reader);
    return file_builder_check(reader->builder, error);
}

static void drop_maps_without_stacks(Reader *reader)
{
    GPtrArray *profiles = reader->file->profiles;
    g_autoptr(GString) names = g_string_new(NULL);
    for (unsigned i = 0; i < profiles->len;) {
        const Profile *map = profiles->pdata[i];
        if (g_hash_table_contains(reader->with_stacks, map)) {
            i++;
            continue;
        }
        g_string_append_printf(names, "%s%s", names->len ? ", " : "",
                               *map->type.name == '@' ? map->type.name : "@");
        g_ptr_array_remove_index(profiles, i);
    }
    if (names->len)
        profile_file_warn(reader->file, "left out maps that do not count stacks: %s", names->str);
}

ProfileFile *bpftrace_decode(GBytes *bytes, GError **error)
{
    ProfileFile *file = profile_file_new();
    g_auto(Reader) reader = {file,
                             file_builder_new(file),
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                             g_hash_table_new(NULL, NULL),
                             .printed = g_array_new(FALSE, FALSE, sizeof(PrintedFrame)),
                             .kernel = g_array_new(FALSE, FALSE, sizeof(FrameId)),
                             .user = g_array_new(FALSE, FALSE, sizeof(FrameId))};
    for (Lines lines = {span_of_bytes(bytes)}; lines_next(&lines);)
        if (!read_line(&reader, lines.line, lines.number, error))
            return NULL;
    drop_entry(&reader);
    drop_maps_without_stacks(&reader);
    if (!file->profiles->len) {
        fail_with(error, KILN_ERROR_INVALID, "no map in bpftrace's output counts stacks");
        return NULL;
    }
    file->is_untyped = file->profiles->len == 1;
    if (file->skipped)
        profile_file_warn(file,
                          "skipped entries whose value is not a number: %zu, starting at line %zu",
                          file->skipped, file->first_skipped_line);
    file_builder_finish(reader.builder);
    return g_steal_pointer(&reader.file);
}
