#include "lib/formats/file_builder.h"

#include <inttypes.h>

#include "lib/base/demangle.h"
#include "lib/base/error.h"
#include "lib/base/reserve.h"
#include "lib/formats/number_label.h"
#include "lib/profile/id_cache.h"

typedef struct {
    StringId name, value;
    const char *unit; /* NULL for text */
} PendingLabel;

struct FileBuilder {
    ProfileFile *file;

    /* The last stack. Neighbours in a file tend to share their roots, which need no lookup. */
    StackId last_root;
    size_t last_depth;
    struct {
        FrameId frame;
        StackId stack;
    } last[MAX_STACK_DEPTH];

    PendingLabel labels[MAX_SAMPLE_LABEL_NAMES]; /* of the sample being read, sorted by name */
    unsigned label_count;
    IdCache label_names, demangled; /* by the file's own text */

    bool cut_stacks, cut_names, cut_values, repeated_names;
};

FileBuilder *file_builder_new(ProfileFile *file)
{
    FileBuilder *builder = g_new0(FileBuilder, 1);
    builder->file = file;
    return builder;
}

void file_builder_free(FileBuilder *builder)
{
    id_cache_clear(&builder->label_names);
    id_cache_clear(&builder->demangled);
    g_free(builder);
}

StackId file_builder_stack(FileBuilder *builder, const FrameId *frames, size_t count,
                           bool truncated)
{
    StackTable *table = builder->file->table;
    if (count + truncated > MAX_STACK_DEPTH) {
        frames += count - (MAX_STACK_DEPTH - 1);
        count = MAX_STACK_DEPTH - 1;
        truncated = builder->cut_stacks = true;
    }
    StackId stack = STACK_ROOT;
    if (truncated)
        stack = stack_table_push(
            table, stack, stack_table_add_named_frame(table, TRUNCATED_FRAME_NAME, FRAME_NATIVE));

    size_t depth = 0, shared = stack == builder->last_root ? MIN(count, builder->last_depth) : 0;
    builder->last_root = stack;
    builder->last_depth = count;
    for (; depth < shared && builder->last[depth].frame == frames[depth]; depth++)
        stack = builder->last[depth].stack;
    for (; depth < count; depth++) {
        builder->last[depth].frame = frames[depth];
        builder->last[depth].stack = stack = stack_table_push(table, stack, frames[depth]);
    }
    return stack;
}

StackId file_builder_stack_from_leaf(FileBuilder *builder, GArray *frames, bool truncated)
{
    FrameId *ids = (FrameId *)frames->data;
    for (size_t i = 0, count = frames->len; i < count / 2; i++) {
        FrameId inner = ids[i];
        ids[i] = ids[count - 1 - i];
        ids[count - 1 - i] = inner;
    }
    return file_builder_stack(builder, ids, frames->len, truncated);
}

static StringId demangled_name(FileBuilder *builder, StringId name)
{
    StackTable *table = builder->file->table;
    const char *text = stack_table_string(table, name);
    const char *symbol = text + g_str_has_prefix(text, "__Z"); /* as on macOS */
    if (!g_str_has_prefix(symbol, "_Z") && !g_str_has_prefix(symbol, "_R"))
        return name;
    uint32_t *known = id_cache_at(&builder->demangled, name, name + 1);
    if (!*known) {
        g_autofree char *shown = demangle_symbol(symbol);
        *known = g_str_has_prefix(symbol, shown) ? name : stack_table_add_string(table, shown);
    }
    return *known;
}

FunctionId file_builder_function(FileBuilder *builder, Function function)
{
    StackTable *table = builder->file->table;
    StringId given = function.name ?: function.system_name;
    if (!given && !function.file)
        return 0;
    function.name =
        given ? demangled_name(builder, given) : stack_table_add_string(table, ANONYMOUS_NAME);
    function.system_name = function.system_name ?: given;
    if (function.system_name == function.name)
        function.system_name = 0;
    return stack_table_add_function(table, function);
}

static void add_label(FileBuilder *builder, StringId given, const char *value, const char *unit)
{
    StackTable *table = builder->file->table;
    uint32_t *name = id_cache_at(&builder->label_names, given, given + 1);
    if (!*name) {
        g_autofree char *text = label_name_sanitize(stack_table_string(table, given));
        *name = stack_table_add_string(table, text);
    }
    size_t length = strnlen(value, MAX_LABEL_VALUE_BYTES);
    builder->cut_values |= value[length] != '\0';
    PendingLabel label = {*name, stack_table_add_bytes(table, value, length), unit};
    if (!label.value)
        return;

    PendingLabel *end = builder->labels + builder->label_count, *at = end;
    while (at > builder->labels && at[-1].name > label.name)
        at--;
    if (at > builder->labels && at[-1].name == label.name) {
        builder->repeated_names |= at[-1].value != label.value;
        at[-1] = label;
    } else if (builder->label_count == MAX_SAMPLE_LABEL_NAMES) {
        builder->cut_names = true;
    } else {
        memmove(at + 1, at, (end - at) * sizeof *at);
        *at = label;
        builder->label_count++;
    }
}

void file_builder_label(FileBuilder *builder, StringId name, const char *value)
{
    add_label(builder, name, value, NULL);
}

void file_builder_number_label(FileBuilder *builder, StringId name, int64_t value, StringId unit)
{
    char text[24];
    g_snprintf(text, sizeof text, "%" PRId64, value);
    add_label(builder, name, text, stack_table_string(builder->file->table, unit));
}

LabelSetId file_builder_take_labels(FileBuilder *builder)
{
    StackTable *table = builder->file->table;
    LabelSetId set = NO_LABELS;
    for (unsigned i = 0; i < builder->label_count; i++) {
        PendingLabel label = builder->labels[i];
        if (label.unit)
            set = number_label_mark(table, set, label.unit);
        set = stack_table_add_label(table, set, label.name, label.value);
    }
    builder->label_count = 0;
    return set;
}

bool file_builder_check_depth(size_t depth, GError **error)
{
    return depth <= MAX_STACK_DEPTH ||
           fail_with(error, KILN_ERROR_LIMIT, "its call tree is over the limit of %d frames deep",
                     MAX_STACK_DEPTH);
}

bool file_builder_check(const FileBuilder *builder, GError **error)
{
    if (!memory_reserve(0, error))
        return false;
    TableSize size = stack_table_size(builder->file->table);
    return size.stacks + size.label_sets <= MAX_FILE_NODES ||
           fail_with(error, KILN_ERROR_LIMIT, "its call tree is over the limit of %u nodes",
                     MAX_FILE_NODES);
}

void file_builder_finish(FileBuilder *builder)
{
    ProfileFile *file = builder->file;
    for (unsigned i = 0; i < file->profiles->len; i++) {
        Profile *profile = file->profiles->pdata[i];
        profile_fit(profile);
        if (memory_reserve(profile->samples->len * sizeof(Sample), NULL)) /* to sort them */
            profile_compact(profile);
    }
    if (builder->cut_stacks)
        profile_file_warn(file, "stacks deeper than %d frames lost their outermost ones",
                          MAX_STACK_DEPTH);
    if (builder->cut_names)
        profile_file_warn(file, "samples with over %d labels lost the rest",
                          MAX_SAMPLE_LABEL_NAMES);
    if (builder->cut_values)
        profile_file_warn(file, "the values of sample labels were cut to %d bytes",
                          MAX_LABEL_VALUE_BYTES);
    if (builder->repeated_names)
        profile_file_warn(file, "samples with several values for one label kept only the last");
}
