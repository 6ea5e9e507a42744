#include "lib/formats/jfr_stacks.h"

#include "lib/profile/id_cache.h"

/* async-profiler writes a native function as a method with this descriptor, and its library as the
 * class. */
#define NATIVE_DESCRIPTOR "()L;"

struct JfrStacks {
    JfrChunk *chunk;
    FileBuilder *builder;
    StackTable *table;
    StringId thread_label, class_label;
    IdCache stacks, methods, kinds, threads, classes; /* by constant; each result plus 1 */
    GArray *method_frames;                            /* of Frame */
    GArray *frames;                                   /* of the trace being read */
};

typedef uint32_t Converter(JfrStacks *stacks, JfrValue value);

JfrStacks *jfr_stacks_new(JfrChunk *chunk, FileBuilder *builder, StackTable *table)
{
    JfrStacks *stacks = g_new(JfrStacks, 1);
    *stacks = (JfrStacks){chunk,
                          builder,
                          table,
                          stack_table_add_string(table, "thread"),
                          stack_table_add_string(table, "class"),
                          .method_frames = g_array_new(FALSE, FALSE, sizeof(Frame)),
                          .frames = g_array_new(FALSE, FALSE, sizeof(FrameId))};
    return stacks;
}

void jfr_stacks_free(JfrStacks *stacks)
{
    id_cache_clear(&stacks->stacks);
    id_cache_clear(&stacks->methods);
    id_cache_clear(&stacks->kinds);
    id_cache_clear(&stacks->threads);
    id_cache_clear(&stacks->classes);
    g_array_unref(stacks->method_frames);
    g_array_unref(stacks->frames);
    g_free(stacks);
}

/* Converts each constant once. Absent values share the slot 0. */
static uint32_t cached(JfrStacks *stacks, IdCache *cache, JfrValue value, Converter *convert)
{
    if (value.type && !value.constant)
        return convert(stacks, value);
    uint32_t *result = id_cache_at(cache, value.constant, value.constant + 1);
    if (!*result)
        *result = convert(stacks, value) + 1;
    return *result - 1;
}

/* "java/util/Map" gives "java.util.Map". A lambda's or other hidden class's name ends in a number
 * that differs in each process, which would keep equal stacks apart. */
static char *tidy_class_name(const char *name)
{
    char *tidy = g_strdelimit(g_strdup(name), "/+", '.');
    char *lambda = strstr(tidy, "$$Lambda"), *address = strstr(tidy, ".0x");
    if (lambda)
        lambda[strlen("$$Lambda")] = '\0';
    else if (address)
        *address = '\0';
    return tidy;
}

static uint32_t convert_method(JfrStacks *stacks, JfrValue method)
{
    JfrChunk *chunk = stacks->chunk;
    g_autofree char *owner = g_strdup(jfr_text(chunk, jfr_field(chunk, method, "type"), "name"));
    g_autofree char *name = g_strdup(jfr_text(chunk, method, "name"));
    Frame frame = {.kind = FRAME_JVM};
    if (!*owner || g_str_equal(jfr_text(chunk, method, "descriptor"), NATIVE_DESCRIPTOR)) {
        frame =
            (Frame){.kind = FRAME_NATIVE, .binary = stack_table_add_string(stacks->table, owner)};
    } else {
        g_autofree char *class = tidy_class_name(owner), *bare = name;
        name = g_strconcat(class, ".", bare, NULL);
    }
    frame.function = stack_table_add_function(
        stacks->table, (Function){.name = stack_table_add_string(stacks->table, name)});
    g_array_append_val(stacks->method_frames, frame);
    return stacks->method_frames->len - 1;
}

/* FRAME_NATIVE leaves it to the method. */
static uint32_t convert_frame_type(JfrStacks *stacks, JfrValue type)
{
    const char *description = jfr_text(stacks->chunk, type, "description");
    return g_str_equal(description, "Inlined")  ? FRAME_INLINED
           : g_str_equal(description, "Kernel") ? FRAME_KERNEL
                                                : FRAME_NATIVE;
}

static void add_frame(JfrValue value, void *data)
{
    JfrStacks *stacks = data;
    JfrChunk *chunk = stacks->chunk;
    uint32_t method =
        cached(stacks, &stacks->methods, jfr_field(chunk, value, "method"), convert_method);
    FrameKind kind =
        cached(stacks, &stacks->kinds, jfr_field(chunk, value, "type"), convert_frame_type);
    int32_t line = (int32_t)jfr_integer(chunk, value, "lineNumber");

    Frame frame = g_array_index(stacks->method_frames, Frame, method);
    frame.line = MAX(line, 0);
    if (kind != FRAME_NATIVE)
        frame.kind = kind;
    FrameId id = stack_table_add_frame(stacks->table, frame);
    g_array_append_val(stacks->frames, id);
}

static uint32_t convert_trace(JfrStacks *stacks, JfrValue trace)
{
    g_array_set_size(stacks->frames, 0);
    jfr_each(stacks->chunk, trace, "frames", add_frame, stacks);

    return file_builder_stack_from_leaf(stacks->builder, stacks->frames,
                                        jfr_integer(stacks->chunk, trace, "truncated"));
}

StackId jfr_stacks_stack(JfrStacks *stacks, JfrValue trace)
{
    return cached(stacks, &stacks->stacks, trace, convert_trace);
}

static uint32_t convert_thread(JfrStacks *stacks, JfrValue thread)
{
    const char *name = jfr_text(stacks->chunk, thread, "javaName");
    return stack_table_add_string(stacks->table,
                                  *name ? name : jfr_text(stacks->chunk, thread, "osName"));
}

static uint32_t convert_class(JfrStacks *stacks, JfrValue class)
{
    g_autofree char *name = tidy_class_name(jfr_text(stacks->chunk, class, "name"));
    return stack_table_add_string(stacks->table, name);
}

static void add_label(JfrStacks *stacks, StringId name, StringId value)
{
    if (value)
        file_builder_label(stacks->builder, name, stack_table_string(stacks->table, value));
}

LabelSetId jfr_stacks_labels(JfrStacks *stacks, JfrValue thread, JfrValue class)
{
    add_label(stacks, stacks->thread_label,
              cached(stacks, &stacks->threads, thread, convert_thread));
    add_label(stacks, stacks->class_label, cached(stacks, &stacks->classes, class, convert_class));
    return file_builder_take_labels(stacks->builder);
}
