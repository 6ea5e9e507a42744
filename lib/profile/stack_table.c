#include "lib/profile/stack_table_private.h"

#include <xxhash.h>

static uint64_t hash_text(const void *entry)
{
    const Text *text = entry;
    return XXH3_64bits(text->text, text->length);
}

static bool texts_equal(const void *a, const void *b)
{
    const Text *left = a, *right = b;
    return left->length == right->length && memcmp(left->text, right->text, left->length) == 0;
}

StackTable *stack_table_new(void)
{
    StackTable *table = g_atomic_rc_box_new(StackTable);
    *table = (StackTable){
        .text = g_string_chunk_new(4096),
        .strings = {.entry_size = sizeof(Text), .hash = hash_text, .equal = texts_equal},
        .functions = INTERN_ARRAY_OF(Function),
        .frames = INTERN_ARRAY_OF(Frame),
        .stacks = INTERN_TREE_OF(StackNode),
        .label_sets = INTERN_ARRAY_OF(LabelNode),
    };
    intern_append(&table->strings, &(Text){"", 0});
    intern_append(&table->functions, &(Function){0});
    intern_append(&table->frames, &(Frame){0});
    /* The root has no frame. This one keeps it apart from a call of the empty frame. */
    intern_append(&table->stacks, &(StackNode){STACK_ROOT, UINT32_MAX});
    intern_append(&table->label_sets, &(LabelNode){0});
    return table;
}

StackTable *stack_table_ref(StackTable *table)
{
    return g_atomic_rc_box_acquire(table);
}

static void clear_table(void *data)
{
    StackTable *table = data;
    g_string_chunk_free(table->text);
    intern_clear(&table->strings);
    intern_clear(&table->functions);
    intern_clear(&table->frames);
    intern_clear(&table->stacks);
    intern_clear(&table->label_sets);
}

void stack_table_unref(StackTable *table)
{
    g_atomic_rc_box_release_full(table, clear_table);
}

TableSize stack_table_size(const StackTable *table)
{
    return (TableSize){table->strings.count, table->functions.count, table->frames.count,
                       table->stacks.count, table->label_sets.count};
}

size_t stack_table_bytes(const StackTable *table)
{
    return table->text_bytes + intern_bytes(&table->strings) + intern_bytes(&table->functions) +
           intern_bytes(&table->frames) + intern_bytes(&table->stacks) +
           intern_bytes(&table->label_sets);
}

static size_t copy_bytes(const InternArray *array)
{
    size_t indexed = array->is_tree ? array->slots_used : array->count;
    return array->count * (array->entry_size + sizeof(uint32_t)) + indexed * 3 * sizeof(uint32_t);
}

size_t stack_table_copy_bytes(const StackTable *table)
{
    return table->text_bytes + copy_bytes(&table->strings) + copy_bytes(&table->functions) +
           copy_bytes(&table->frames) + copy_bytes(&table->stacks) + copy_bytes(&table->label_sets);
}

void stack_table_append_string(StackTable *table, const char *text, size_t length)
{
    g_autofree char *valid = NULL;
    if (!g_utf8_validate_len(text, length, NULL)) {
        text = valid = g_utf8_make_valid(text, length);
        length = strlen(valid);
    }
    intern_append(&table->strings,
                  &(Text){g_string_chunk_insert_len(table->text, text, length), length});
    table->text_bytes += length + 1;
}

StringId stack_table_add_bytes(StackTable *table, const char *text, size_t length)
{
    if (!length)
        return 0;
    StringId id = intern_find(&table->strings, &(Text){text, length});
    if (id != INTERN_MISSING)
        return id;
    if (!g_utf8_validate_len(text, length, NULL)) {
        g_autofree char *valid = g_utf8_make_valid(text, length);
        return stack_table_add_string(table, valid);
    }
    stack_table_append_string(table, text, length);
    return table->strings.count - 1;
}

StringId stack_table_add_string(StackTable *table, const char *text)
{
    return text ? stack_table_add_bytes(table, text, strlen(text)) : 0;
}

FunctionId stack_table_add_function(StackTable *table, Function function)
{
    return intern_add(&table->functions, &function);
}

FrameId stack_table_add_frame(StackTable *table, Frame frame)
{
    return intern_add(&table->frames, &frame);
}

FrameId stack_table_add_named_frame(StackTable *table, const char *name, FrameKind kind)
{
    Function function = {.name = stack_table_add_string(table, name)};
    return stack_table_add_frame(
        table, (Frame){.function = stack_table_add_function(table, function), .kind = kind});
}

StackId stack_table_push(StackTable *table, StackId caller, FrameId frame)
{
    return intern_add(&table->stacks, &(StackNode){caller, frame});
}

LabelSetId stack_table_add_label(StackTable *table, LabelSetId rest, StringId name, StringId value)
{
    return intern_add(&table->label_sets, &(LabelNode){rest, name, value});
}

const char *stack_table_string(const StackTable *table, StringId id)
{
    return ((const Text *)table->strings.entries)[id].text;
}

const Function *stack_table_functions(const StackTable *table)
{
    return table->functions.entries;
}

const Frame *stack_table_frames(const StackTable *table)
{
    return table->frames.entries;
}

const StackNode *stack_table_stacks(const StackTable *table)
{
    return table->stacks.entries;
}

const LabelNode *stack_table_label_sets(const StackTable *table)
{
    return table->label_sets.entries;
}

const char *stack_table_label(const StackTable *table, LabelSetId set, const char *name)
{
    const LabelNode *nodes = stack_table_label_sets(table);
    for (; set != NO_LABELS; set = nodes[set].rest)
        if (g_str_equal(stack_table_string(table, nodes[set].name), name))
            return stack_table_string(table, nodes[set].value);
    return "";
}

const char *frame_kind_name(FrameKind kind)
{
    static const char *const names[FRAME_KIND_COUNT] = {"native", "kernel", "inlined",    "python",
                                                        "jvm",    "jit",    "javascript", "ruby",
                                                        "php",    "dotnet"};
    return names[kind];
}
