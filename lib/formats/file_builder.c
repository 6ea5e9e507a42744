#include "lib/formats/file_builder.h"

#include "lib/base/error.h"

typedef struct {
    StringId name;
    GHashTable *values; /* the set of StringIds seen */
    StringId pending;   /* its value in the sample being read, or 0 */
} LabelColumn;

struct FileBuilder {
    ProfileFile *file;

    /* The last stack. Neighbours in a file tend to share their roots, which need no lookup. */
    StackId last_root;
    size_t last_depth;
    struct {
        FrameId frame;
        StackId stack;
    } last[MAX_STACK_DEPTH];

    LabelColumn columns[MAX_SAMPLE_LABEL_NAMES];
    unsigned column_count;
    GHashTable *column_for_name; /* a file's own name to its LabelColumn, or to NULL if left out */

    bool cut_stacks, cut_names, cut_values;
};

FileBuilder *file_builder_new(ProfileFile *file)
{
    FileBuilder *builder = g_new0(FileBuilder, 1);
    builder->file = file;
    builder->column_for_name = g_hash_table_new(NULL, NULL);
    return builder;
}

void file_builder_free(FileBuilder *builder)
{
    for (unsigned i = 0; i < builder->column_count; i++)
        g_hash_table_unref(builder->columns[i].values);
    g_hash_table_unref(builder->column_for_name);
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

static LabelColumn *add_column(FileBuilder *builder, StringId foreign_name)
{
    StackTable *table = builder->file->table;
    g_autofree char *text = label_name_sanitize(stack_table_string(table, foreign_name));
    StringId name = stack_table_add_string(table, text);
    for (unsigned i = 0; i < builder->column_count; i++)
        if (builder->columns[i].name == name)
            return &builder->columns[i];
    if (builder->column_count == MAX_SAMPLE_LABEL_NAMES) {
        builder->cut_names = true;
        return NULL;
    }
    builder->columns[builder->column_count] = (LabelColumn){name, g_hash_table_new(NULL, NULL)};
    return &builder->columns[builder->column_count++];
}

void file_builder_label(FileBuilder *builder, StringId name, const char *value)
{
    void *found;
    if (!g_hash_table_lookup_extended(builder->column_for_name, GUINT_TO_POINTER(name), NULL,
                                      &found)) {
        found = add_column(builder, name);
        g_hash_table_insert(builder->column_for_name, GUINT_TO_POINTER(name), found);
    }
    LabelColumn *column = found;
    if (!column)
        return;

    StackTable *table = builder->file->table;
    column->pending = stack_table_add_bytes(table, value, strnlen(value, MAX_LABEL_VALUE_BYTES));
    if (g_hash_table_size(column->values) < MAX_SAMPLE_LABEL_VALUES) {
        g_hash_table_add(column->values, GUINT_TO_POINTER(column->pending));
    } else if (!g_hash_table_contains(column->values, GUINT_TO_POINTER(column->pending))) {
        column->pending = stack_table_add_string(table, "[other]");
        builder->cut_values = true;
    }
}

LabelSetId file_builder_take_labels(FileBuilder *builder)
{
    LabelSetId set = NO_LABELS;
    for (LabelColumn *column = builder->columns; column < builder->columns + builder->column_count;
         column++) {
        if (column->pending)
            set = stack_table_add_label(builder->file->table, set, column->name, column->pending);
        column->pending = 0;
    }
    return set;
}

bool file_builder_check(const FileBuilder *builder, GError **error)
{
    TableSize size = stack_table_size(builder->file->table);
    return size.stacks + size.label_sets <= MAX_FILE_NODES ||
           fail_with(error, KILN_ERROR_LIMIT, "its call tree is over the limit of %u nodes",
                     MAX_FILE_NODES);
}

void file_builder_finish(FileBuilder *builder)
{
    ProfileFile *file = builder->file;
    for (unsigned i = 0; i < file->profiles->len; i++) {
        profile_fit(file->profiles->pdata[i]);
        profile_compact(file->profiles->pdata[i]);
    }
    if (builder->cut_stacks)
        profile_file_warn(file, "stacks deeper than %d frames lost their outermost ones",
                          MAX_STACK_DEPTH);
    if (builder->cut_names)
        profile_file_warn(file, "only the first %d sample label names were kept",
                          MAX_SAMPLE_LABEL_NAMES);
    if (builder->cut_values)
        profile_file_warn(file, "a sample label has over %d values; the rest show as [other]",
                          MAX_SAMPLE_LABEL_VALUES);
}
