#include "lib/formats/cpuprofile.h"

#include <math.h>

#include "lib/base/error.h"
#include "lib/base/reserve.h"
#include "lib/formats/file_builder.h"
#include "lib/formats/json_span.h"
#include "lib/profile/intern.h"

#define NS_PER_US 1000

typedef struct {
    bool defined, is_root, is_idle;
    uint32_t parent; /* its place plus 1, or 0 */
    FrameId frame;
    StackId stack;
    uint32_t depth; /* plus 1; 0 until the stack is known */
    int64_t hits;
} Node;

typedef struct {
    double time; /* in microseconds from the start */
    uint32_t node;
} Tick;

typedef struct {
    ProfileFile *file;
    FileBuilder *builder;
    InternArray ids;
    GArray *nodes;
    Profile *samples, *cpu, *wall;
} Reader;

static void reader_clear(Reader *reader)
{
    file_builder_free(reader->builder);
    g_clear_pointer(&reader->file, profile_file_free);
    intern_clear(&reader->ids);
    g_array_unref(reader->nodes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

bool cpuprofile_recognize(GBytes *bytes)
{
    Span nodes;
    json_span_members(span_of_bytes(bytes), (const char *[]){"nodes", NULL}, &nodes);
    return span_starts(nodes, "[") && span_find(span_head(nodes, 4096), "\"callFrame\"");
}

static Node *node_at(const Reader *reader, uint32_t place)
{
    return &g_array_index(reader->nodes, Node, place);
}

/* A node may be mentioned before it is defined. */
static bool find_place(Reader *reader, Span text, uint32_t *place)
{
    int64_t id;
    if (reader->ids.count >= MAX_FILE_NODES || !span_to_integer(text, &id) ||
        !memory_check(reader->ids.count, NULL))
        return false;
    *place = intern_add(&reader->ids, &id);
    g_array_set_size(reader->nodes, reader->ids.count);
    return true;
}

static void read_call_frame(Reader *reader, Span text, Node *node)
{
    StackTable *table = reader->file->table;
    Span found[3];
    json_span_members(text, (const char *[]){"functionName", "url", "lineNumber", NULL}, found);
    int64_t line = -1; /* from 0 */
    span_to_integer(found[2], &line);
    Function function = {json_span_string(found[0], table)
                             ?: stack_table_add_string(table, ANONYMOUS_NAME),
                         .file = json_span_string(found[1], table),
                         .start_line = line >= 0 && line < UINT32_MAX ? line + 1 : 0};
    node->frame = stack_table_add_frame(table, (Frame){stack_table_add_function(table, function),
                                                       function.start_line,
                                                       function.file ? FRAME_JIT : FRAME_NATIVE});
    node->is_root = span_is(found[0], "\"(root)\"");
    node->is_idle = span_is(found[0], "\"(idle)\"");
}

static bool read_node(Reader *reader, Span text)
{
    Span found[5];
    json_span_members(
        text, (const char *[]){"id", "callFrame", "hitCount", "parent", "children", NULL}, found);
    uint32_t place, other;
    if (!find_place(reader, found[0], &place))
        return false;
    node_at(reader, place)->defined = true;
    read_call_frame(reader, found[1], node_at(reader, place));
    span_to_integer(found[2], &node_at(reader, place)->hits);
    if (find_place(reader, found[3], &other))
        node_at(reader, place)->parent = other + 1;
    for (Span rest = json_span_items(found[4]), child; json_span_next(&rest, &child);) {
        if (!find_place(reader, child, &other))
            return false;
        node_at(reader, other)->parent = place + 1;
    }
    return true;
}

/* A circle of parents ends at the limit on depth. */
static bool find_stack(Reader *reader, Node *node, size_t below, GError **error)
{
    if (node->depth)
        return true;
    Node top = {.depth = 1}, *parent = node->parent ? node_at(reader, node->parent - 1) : &top;
    if (!file_builder_check_depth(below, error) || !find_stack(reader, parent, below + 1, error))
        return false;
    node->depth = parent->depth + !node->is_root;
    node->stack = node->is_root ? parent->stack
                                : stack_table_push(reader->file->table, parent->stack, node->frame);
    return file_builder_check_depth(node->depth - 1, error);
}

static bool read_nodes(Reader *reader, Span nodes, GError **error)
{
    for (Span rest = json_span_items(nodes), node; json_span_next(&rest, &node);)
        if (!read_node(reader, node))
            return fail_with(error, KILN_ERROR_INVALID, "a node of the .cpuprofile is damaged");
    for (uint32_t place = 0; place < reader->nodes->len; place++)
        if (!memory_check(place, error) || !find_stack(reader, node_at(reader, place), 0, error))
            return false;
    return true;
}

static int64_t nanoseconds(double microseconds)
{
    return microseconds > 0 ? llround(MIN(microseconds * NS_PER_US, 0x1p62)) : 0;
}

static void add_sample(Reader *reader, const Node *node, int64_t count, double microseconds)
{
    profile_add(reader->wall, node->stack, NO_LABELS, nanoseconds(microseconds));
    if (node->is_idle)
        return;
    profile_add(reader->cpu, node->stack, NO_LABELS, nanoseconds(microseconds));
    profile_add(reader->samples, node->stack, NO_LABELS, count);
}

static int by_time(const void *a, const void *b)
{
    const Tick *left = a, *right = b;
    return (left->time > right->time) - (left->time < right->time);
}

/* A sample lasts until the next one. V8 writes a few out of order. */
static void read_samples(Reader *reader, Span samples, Span deltas, double duration)
{
    g_autoptr(GArray) ticks = g_array_new(FALSE, FALSE, sizeof(Tick));
    Tick tick = {0};
    deltas = json_span_items(deltas);
    for (Span rest = json_span_items(samples), sample, text;
         memory_check(ticks->len, NULL) && json_span_next(&rest, &sample);) {
        int64_t id;
        double delta;
        bool timed = json_span_next(&deltas, &text) && span_to_real(text, &delta);
        tick.time += timed ? CLAMP(delta, -1e15, 1e15) : 0;
        tick.node = span_to_integer(sample, &id) ? intern_find(&reader->ids, &id) : INTERN_MISSING;
        if (timed && tick.node != INTERN_MISSING && node_at(reader, tick.node)->defined)
            g_array_append_val(ticks, tick);
        else
            reader->file->skipped++;
    }
    if (!memory_reserve(3 * sizeof(Sample) * ticks->len, NULL))
        return;
    g_array_sort(ticks, by_time);
    const Tick *all = (const Tick *)ticks->data;
    for (unsigned i = 0; i < ticks->len; i++) {
        double end = i + 1 < ticks->len ? all[i + 1].time : duration;
        add_sample(reader, node_at(reader, all[i].node), 1, end - all[i].time);
    }
}

/* Without a list of samples, each hit gets an equal share of the time. */
static void read_hits(Reader *reader, double duration)
{
    double hits = 0;
    for (uint32_t place = 0; place < reader->nodes->len; place++)
        hits += (double)MAX(node_at(reader, place)->hits, 0);
    for (uint32_t place = 0; place < reader->nodes->len && memory_check(place, NULL); place++) {
        const Node *node = node_at(reader, place);
        if (node->hits > 0)
            add_sample(reader, node, node->hits, duration * (double)node->hits / hits);
    }
}

ProfileFile *cpuprofile_decode(GBytes *bytes, GError **error)
{
    Span text = span_of_bytes(bytes), found[5];
    json_span_members(
        text, (const char *[]){"nodes", "samples", "timeDeltas", "startTime", "endTime", NULL},
        found);
    double start, end;
    if (!json_span_is_whole(text) || !span_to_real(found[3], &start) ||
        !span_to_real(found[4], &end)) {
        fail_with(error, KILN_ERROR_INVALID, "the .cpuprofile is cut off or damaged");
        return NULL;
    }

    ProfileFile *file = profile_file_new();
    g_auto(Reader) reader = {file, file_builder_new(file), INTERN_ARRAY_OF(int64_t),
                             g_array_new(FALSE, TRUE, sizeof(Node))};
    reader.cpu = profile_file_add(file, "cpu", "nanoseconds");
    reader.wall = profile_file_add(file, "wall", "nanoseconds");
    reader.samples = profile_file_add(file, "samples", "count");
    reader.cpu->pod_time = reader.wall->pod_time = reader.samples->pod_time =
        nanoseconds(end - start);
    if (!read_nodes(&reader, found[0], error))
        return NULL;
    if (span_starts(found[1], "[") && span_starts(found[2], "["))
        read_samples(&reader, found[1], found[2], end - start);
    else
        read_hits(&reader, end - start);
    if (file->skipped)
        profile_file_warn(file, "skipped samples that lacked a time or a node: %zu", file->skipped);
    file_builder_finish(reader.builder);
    return g_steal_pointer(&reader.file);
}
