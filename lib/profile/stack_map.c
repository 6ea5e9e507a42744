#include "lib/profile/stack_map.h"

#include "lib/profile/id_cache.h"
#include "lib/profile/stack_table_private.h"

#define SPARSE_STRIDE 8

/* The translations of one kind of id; 0 where there is none yet. */
typedef struct {
    IdCache cache;
    InternArray used; /* in a sparse map, numbers the ids that index the cache */
} Memo;

struct StackMap {
    StackTable *from, *to;
    bool sparse, all_new;
    Memo strings, functions, frames, stacks, label_sets;
    PendingIds pending;
};

StackMap *stack_map_new(StackTable *from, StackTable *to)
{
    StackMap *map = g_new0(StackMap, 1);
    map->from = stack_table_ref(from);
    map->to = stack_table_ref(to);
    return map;
}

StackMap *stack_map_new_sparse(StackTable *from, StackTable *to)
{
    StackMap *map = stack_map_new(from, to);
    map->sparse = true;
    map->strings = map->functions = map->frames = map->stacks = map->label_sets =
        (Memo){.used = INTERN_ARRAY_OF(uint32_t)};
    return map;
}

StackMap *stack_map_new_copy(StackTable *from, StackTable *to)
{
    StackMap *map = stack_map_new(from, to);
    map->all_new = to->strings.count == 1 && to->functions.count == 1 && to->frames.count == 1 &&
                   to->stacks.count == 1;
    return map;
}

static uint32_t add_entry(const StackMap *map, InternArray *array, const void *entry)
{
    return map->all_new ? intern_append(array, entry) : intern_add(array, entry);
}

static void memo_clear(Memo *memo)
{
    id_cache_clear(&memo->cache);
    intern_clear(&memo->used);
}

static size_t memo_bytes(const Memo *memo)
{
    return memo->cache.size * sizeof(uint32_t) + intern_bytes(&memo->used);
}

static inline uint32_t *memo_at(const StackMap *map, Memo *memo, uint32_t id, uint32_t count)
{
    if (map->sparse) {
        id = intern_add(&memo->used, &id);
        count = memo->used.count;
    }
    return id_cache_at(&memo->cache, id, count);
}

void stack_map_free(StackMap *map)
{
    stack_table_unref(map->from);
    stack_table_unref(map->to);
    memo_clear(&map->strings);
    memo_clear(&map->functions);
    memo_clear(&map->frames);
    memo_clear(&map->stacks);
    memo_clear(&map->label_sets);
    g_free(map->pending.ids);
    g_free(map);
}

size_t stack_map_bytes(const StackMap *map)
{
    return memo_bytes(&map->strings) + memo_bytes(&map->functions) + memo_bytes(&map->frames) +
           memo_bytes(&map->stacks) + memo_bytes(&map->label_sets);
}

StringId stack_map_string(StackMap *map, StringId id)
{
    uint32_t *known = memo_at(map, &map->strings, id, map->from->strings.count);
    if (id && !*known)
        *known = stack_table_add_string(map->to, stack_table_string(map->from, id));
    return *known;
}

static FunctionId map_function(StackMap *map, FunctionId id)
{
    uint32_t *known = memo_at(map, &map->functions, id, map->from->functions.count);
    if (id && !*known) {
        Function function = stack_table_functions(map->from)[id];
        function.name = stack_map_string(map, function.name);
        function.system_name = stack_map_string(map, function.system_name);
        function.file = stack_map_string(map, function.file);
        *known = add_entry(map, &map->to->functions, &function);
    }
    return *known;
}

FrameId stack_map_frame(StackMap *map, FrameId id)
{
    uint32_t *known = memo_at(map, &map->frames, id, map->from->frames.count);
    if (id && !*known) {
        Frame frame = stack_table_frames(map->from)[id];
        frame.function = map_function(map, frame.function);
        frame.binary = stack_map_string(map, frame.binary);
        frame.build_id = stack_map_string(map, frame.build_id);
        *known = add_entry(map, &map->to->frames, &frame);
    }
    return *known;
}

/* A sparse map remembers the stacks that were asked for, and enough others to keep walks short. */
static bool is_remembered(const StackMap *map, StackId id, StackId asked)
{
    return !map->sparse || id == asked || id % SPARSE_STRIDE == 0;
}

StackId stack_map_stack(StackMap *map, StackId id)
{
    const StackNode *nodes = stack_table_stacks(map->from);
    uint32_t count = map->from->stacks.count;
    StackId result = STACK_ROOT;
    const StackId asked = id;
    for (; id != STACK_ROOT; id = nodes[id].caller) {
        if (is_remembered(map, id, asked) && (result = *memo_at(map, &map->stacks, id, count)))
            break;
        pending_push(&map->pending, id);
    }

    while (map->pending.count) {
        id = map->pending.ids[--map->pending.count];
        StackNode node = {result, stack_map_frame(map, nodes[id].frame)};
        result = add_entry(map, &map->to->stacks, &node);
        if (is_remembered(map, id, asked))
            *memo_at(map, &map->stacks, id, count) = result;
    }
    return result;
}

LabelSetId stack_map_labels(StackMap *map, LabelSetId id)
{
    const LabelNode *nodes = stack_table_label_sets(map->from);
    uint32_t count = map->from->label_sets.count;
    LabelSetId result = NO_LABELS;
    for (; id != NO_LABELS && !(result = *memo_at(map, &map->label_sets, id, count));
         id = nodes[id].rest)
        pending_push(&map->pending, id);

    while (map->pending.count) {
        id = map->pending.ids[--map->pending.count];
        StringId name = stack_map_string(map, nodes[id].name);
        StringId value = stack_map_string(map, nodes[id].value);
        result = stack_table_add_label(map->to, result, name, value);
        *memo_at(map, &map->label_sets, id, count) = result;
    }
    return result;
}
