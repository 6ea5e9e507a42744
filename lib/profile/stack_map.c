#include "lib/profile/stack_map.h"

#include "lib/profile/id_cache.h"
#include "lib/profile/stack_table_private.h"

struct StackMap {
    StackTable *from, *to;
    IdCache strings, functions, frames, stacks, label_sets;
    GArray *pending; /* the untranslated part of a chain; a chain may be too long to recurse on */
};

StackMap *stack_map_new(StackTable *from, StackTable *to)
{
    StackMap *map = g_new0(StackMap, 1);
    map->from = stack_table_ref(from);
    map->to = stack_table_ref(to);
    map->pending = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    return map;
}

void stack_map_free(StackMap *map)
{
    stack_table_unref(map->from);
    stack_table_unref(map->to);
    id_cache_clear(&map->strings);
    id_cache_clear(&map->functions);
    id_cache_clear(&map->frames);
    id_cache_clear(&map->stacks);
    id_cache_clear(&map->label_sets);
    g_array_unref(map->pending);
    g_free(map);
}

size_t stack_map_bytes(const StackMap *map)
{
    return sizeof(uint32_t) * (map->strings.size + map->functions.size + map->frames.size +
                               map->stacks.size + map->label_sets.size);
}

StringId stack_map_string(StackMap *map, StringId id)
{
    uint32_t *known = id_cache_at(&map->strings, id, map->from->strings.count);
    if (id && !*known)
        *known = stack_table_add_string(map->to, stack_table_string(map->from, id));
    return *known;
}

static FunctionId map_function(StackMap *map, FunctionId id)
{
    uint32_t *known = id_cache_at(&map->functions, id, map->from->functions.count);
    if (id && !*known) {
        Function function = stack_table_functions(map->from)[id];
        function.name = stack_map_string(map, function.name);
        function.system_name = stack_map_string(map, function.system_name);
        function.file = stack_map_string(map, function.file);
        *known = stack_table_add_function(map->to, function);
    }
    return *known;
}

FrameId stack_map_frame(StackMap *map, FrameId id)
{
    uint32_t *known = id_cache_at(&map->frames, id, map->from->frames.count);
    if (id && !*known) {
        Frame frame = stack_table_frames(map->from)[id];
        frame.function = map_function(map, frame.function);
        frame.binary = stack_map_string(map, frame.binary);
        frame.build_id = stack_map_string(map, frame.build_id);
        *known = stack_table_add_frame(map->to, frame);
    }
    return *known;
}

StackId stack_map_stack(StackMap *map, StackId id)
{
    StackId result = *id_cache_at(&map->stacks, id, map->from->stacks.count);
    if (result || id == STACK_ROOT)
        return result;

    const StackNode *nodes = stack_table_stacks(map->from);
    uint32_t *known = map->stacks.results;
    for (; id != STACK_ROOT && !known[id]; id = nodes[id].caller)
        g_array_append_val(map->pending, id);
    result = known[id];
    for (unsigned i = map->pending->len; i-- > 0;) {
        id = g_array_index(map->pending, uint32_t, i);
        known[id] = result =
            stack_table_push(map->to, result, stack_map_frame(map, nodes[id].frame));
    }
    g_array_set_size(map->pending, 0);
    return result;
}

LabelSetId stack_map_labels(StackMap *map, LabelSetId id)
{
    LabelSetId result = *id_cache_at(&map->label_sets, id, map->from->label_sets.count);
    if (result || id == NO_LABELS)
        return result;

    const LabelNode *nodes = stack_table_label_sets(map->from);
    uint32_t *known = map->label_sets.results;
    for (; id != NO_LABELS && !known[id]; id = nodes[id].rest)
        g_array_append_val(map->pending, id);
    result = known[id];
    for (unsigned i = map->pending->len; i-- > 0;) {
        id = g_array_index(map->pending, uint32_t, i);
        StringId name = stack_map_string(map, nodes[id].name);
        StringId value = stack_map_string(map, nodes[id].value);
        known[id] = result = stack_table_add_label(map->to, result, name, value);
    }
    g_array_set_size(map->pending, 0);
    return result;
}
