/* The trees wait side by side under one root. A flush walks them together from there: the callees
 * of all nodes of one path are grouped by frame, in an array that stays in the processor's cache.
 */
#include "collector/store/outline.h"

#include "collector/store/tally.h"
#include "lib/base/reserve.h"
#include "lib/profile/intern.h"
#include "lib/profile/sightings.h"
#include "lib/profile/stack_map.h"
#include "lib/profile/table_tail.h"

#define MOST_WAITING_NODES (8 << 20)

/* 0 ends a list. */
typedef struct __attribute__((packed, aligned(4))) {
    FrameId frame;
    uint32_t first_callee;
    uint32_t next; /* of its caller's callees; in a flush, then of those with the same path */
    int64_t value;
} Node;

struct Outline {
    StackTable *table;
    GArray *samples;
    Node *nodes;
    uint32_t count;
    bool joins_builds;
};

Outline *outline_new(StackTable *table, GArray *samples, bool joins_builds)
{
    Outline *outline = g_new(Outline, 1);
    *outline = (Outline){table, samples, g_new0(Node, 1), 1, joins_builds};
    return outline;
}

void outline_free(Outline *outline)
{
    g_free(outline->nodes);
    g_free(outline);
}

/* A table that is being added, and our ids for its own; 0 where there is none yet. */
typedef struct {
    const StackTable *from;
    StackTable *to;
    StackMap *strings;
    FunctionId *functions;
    FrameId *frames;
} Names;

static FunctionId function_of(const Names *names, FunctionId id)
{
    if (id && !names->functions[id]) {
        Function function = stack_table_functions(names->from)[id];
        function.name = stack_map_string(names->strings, function.name);
        function.system_name = stack_map_string(names->strings, function.system_name);
        function.file = stack_map_string(names->strings, function.file);
        names->functions[id] = stack_table_add_function(names->to, function);
    }
    return names->functions[id];
}

/* Namesakes are told apart by whether their lines are astray, so one line stands for all such. */
static uint32_t line_standing_for(uint32_t line, uint32_t start_line)
{
    if (!line_is_astray(line, start_line))
        return 0;
    return start_line > 1 ? 1 : UINT32_MAX;
}

static FrameId frame_of(const Names *names, FrameId id)
{
    if (!names->frames[id]) {
        const Frame *frame = &stack_table_frames(names->from)[id];
        uint32_t start_line = stack_table_functions(names->from)[frame->function].start_line;
        names->frames[id] = stack_table_add_frame(
            names->to,
            (Frame){function_of(names, frame->function), line_standing_for(frame->line, start_line),
                    frame->kind, stack_map_string(names->strings, frame->binary),
                    stack_map_string(names->strings, frame->build_id)});
    }
    return names->frames[id];
}

static uint32_t add_node(Outline *outline, uint32_t caller, FrameId frame)
{
    outline->nodes[outline->count] = (Node){frame, .next = outline->nodes[caller].first_callee};
    return outline->nodes[caller].first_callee = outline->count++;
}

/* Sets to 1 the places of the stacks that lead to samples, and returns how many there are. */
static size_t mark_used(const StackTable *table, const GArray *samples, uint32_t *places)
{
    const StackNode *stacks = stack_table_stacks(table);
    for (unsigned i = 0; i < samples->len; i++)
        places[g_array_index(samples, Sample, i).stack] = 1;
    size_t used = 0;
    for (StackId id = stack_table_size(table).stacks - 1; id > STACK_ROOT; id--) {
        places[stacks[id].caller] |= places[id];
        used += places[id];
    }
    places[STACK_ROOT] = 0;
    return used;
}

static void add_stacks(Outline *outline, StackTable *table, uint32_t *places)
{
    TableSize size = stack_table_size(table);
    g_autoptr(StackMap) strings = stack_map_new(table, outline->table);
    g_autofree FunctionId *functions = g_new0(FunctionId, size.functions);
    g_autofree FrameId *frames = g_new0(FrameId, size.frames);
    const Names names = {table, outline->table, strings, functions, frames};
    const StackNode *stacks = stack_table_stacks(table);
    for (StackId id = 1; id < size.stacks; id++)
        if (places[id])
            places[id] =
                add_node(outline, places[stacks[id].caller], frame_of(&names, stacks[id].frame));
}

/* A stack that comes again gets a node of its own, so that no sum overflows before the flush. */
static void add_values(Outline *outline, const StackTable *table, const GArray *samples,
                       const uint32_t *places)
{
    const StackNode *stacks = stack_table_stacks(table);
    for (unsigned i = 0; i < samples->len; i++) {
        Sample sample = g_array_index(samples, Sample, i);
        uint32_t place = places[sample.stack];
        if (place && outline->nodes[place].value)
            place =
                add_node(outline, places[stacks[sample.stack].caller], outline->nodes[place].frame);
        if (place)
            outline->nodes[place].value = sample.value;
        else
            samples_append_sum(outline->samples, STACK_ROOT, NO_LABELS, sample.value);
    }
}

bool outline_add(Outline *outline, StackTable *table, const GArray *samples, GError **error)
{
    TableSize size = stack_table_size(table);
    if (!memory_reserve(((size_t)size.stacks + size.frames) * sizeof(uint32_t), error))
        return false;
    g_autofree uint32_t *places = g_new0(uint32_t, size.stacks);
    size_t most = mark_used(table, samples, places) + samples->len;
    if (!memory_reserve(most * sizeof(Node), error))
        return false;
    outline->nodes = g_renew(Node, outline->nodes, outline->count + most);
    add_stacks(outline, table, places);
    add_values(outline, table, samples, places);
    return outline->count < MOST_WAITING_NODES || outline_flush(outline, error);
}

/* For each string, whether it names functions of several files, or of none and several kinds. */
static bool *find_namesakes(const StackTable *table)
{
    TableSize size = stack_table_size(table);
    bool *is_shared = g_new0(bool, size.strings);
    g_autofree uint32_t *origins = g_new0(uint32_t, size.strings);
    for (FrameId id = 1; id < size.frames; id++) {
        const Frame *frame = &stack_table_frames(table)[id];
        const Function *function = &stack_table_functions(table)[frame->function];
        uint32_t origin = function->file ?: UINT32_MAX - frame->kind;
        is_shared[function->name] |=
            function->name && origins[function->name] && origins[function->name] != origin;
        origins[function->name] = origin;
    }
    return is_shared;
}

/* Builds, lines and first lines serve only to tell namesakes apart. Without them, each rollout's
 * tree is the same as the last one's. */
static void join_builds(Outline *outline)
{
    typedef struct {
        StringId name, file, binary;
        uint32_t kind, has_build;
    } Key;
    const StackTable *table = outline->table;
    uint32_t count = stack_table_size(table).frames;
    g_autofree bool *is_shared = find_namesakes(table);
    g_autofree FrameId *firsts = g_new0(FrameId, count), *joined = g_new0(FrameId, count);
    InternArray keys = INTERN_ARRAY_OF(Key);
    for (FrameId id = 1; id < count; id++) {
        const Frame *frame = &stack_table_frames(table)[id];
        const Function *function = &stack_table_functions(table)[frame->function];
        uint32_t key = intern_add(&keys, &(Key){function->name, function->file, frame->binary,
                                                frame->kind, frame->build_id != 0});
        firsts[key] = firsts[key] ?: id;
        joined[id] = is_shared[function->name] ? id : firsts[key];
    }
    intern_clear(&keys);
    for (uint32_t id = 1; id < outline->count; id++)
        outline->nodes[id].frame = joined[outline->nodes[id].frame];
}

/* The nodes of one path, which is yet to be written. */
typedef struct {
    StackId caller;
    FrameId frame;
    uint32_t first;
} Path;

typedef struct {
    Node *nodes;
    Path *paths;
    size_t count, capacity;
    uint32_t *by_frame; /* a place among the paths, which may be another's by now */
} Flush;

static void join_path(Flush *flush, StackId caller, uint32_t id)
{
    Node *node = &flush->nodes[id];
    uint32_t *place = &flush->by_frame[node->frame];
    if (*place >= flush->count || flush->paths[*place].caller != caller ||
        flush->paths[*place].frame != node->frame) {
        if (flush->count == flush->capacity)
            flush->paths = g_renew(Path, flush->paths, flush->capacity = 2 * flush->count + 64);
        *place = flush->count++;
        flush->paths[*place] = (Path){caller, node->frame};
    }
    node->next = flush->paths[*place].first;
    flush->paths[*place].first = id;
}

static void join_callees(Flush *flush, StackId stack, const Node *node)
{
    for (uint32_t id = node->first_callee, next; id; id = next) {
        next = flush->nodes[id].next;
        join_path(flush, stack, id);
    }
}

bool outline_flush(Outline *outline, GError **error)
{
    if (outline->joins_builds)
        join_builds(outline);
    StackTable *table = outline->table;
    TableSize size = stack_table_size(table);
    g_autofree uint32_t *by_frame = g_new0(uint32_t, size.frames);
    Flush flush = {outline->nodes, .by_frame = by_frame};
    join_callees(&flush, STACK_ROOT, &flush.nodes[0]);
    bool has_room = true;
    for (uint32_t written = 0; flush.count && (has_room = memory_check(written, error));
         written++) {
        Path path = flush.paths[--flush.count];
        StackId stack = size.stacks == 1 ? table_tail_append_stack(table, path.caller, path.frame)
                                         : stack_table_push(table, path.caller, path.frame);
        Sum sum = 0;
        for (uint32_t id = path.first; id; id = flush.nodes[id].next) {
            sum += flush.nodes[id].value;
            join_callees(&flush, stack, &flush.nodes[id]);
        }
        samples_append_sum(outline->samples, stack, NO_LABELS, sum);
    }
    g_free(flush.paths);
    g_free(outline->nodes);
    outline->nodes = g_new0(Node, 1);
    outline->count = 1;
    return has_room;
}
