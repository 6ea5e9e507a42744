#include "collector/store/tail_map.h"

#include "collector/store/stack_list.h"
#include "lib/base/proto.h"
#include "lib/profile/table_tail.h"

typedef enum {
    STRINGS,
    FUNCTIONS,
    FRAMES,
    STACKS,
    LABEL_SETS,
    PART_COUNT
} Part;

typedef struct {
    uint32_t *ids;
    size_t capacity;
} Ids;

typedef struct {
    IdList lists[STACKS]; /* for each part before the stacks */
    StackList stacks;
} Packed;

struct TailMap {
    StackTable *table;
    uint32_t counts[PART_COUNT];
    Ids plain[PART_COUNT];
    Packed *packed; /* or NULL; in place of all plain ids but those of label sets */
};

static bool is_packed(const TailMap *map, Part part)
{
    return map->packed && part != LABEL_SETS;
}

static void reserve(TailMap *map, Part part, size_t more)
{
    Ids *ids = &map->plain[part];
    size_t count = map->counts[part];
    if (!is_packed(map, part) && count + more > ids->capacity) {
        ids->capacity = count + more + count / 4;
        ids->ids = g_renew(uint32_t, ids->ids, ids->capacity);
    }
}

/* Not for stacks. */
static void put(TailMap *map, Part part, uint32_t id)
{
    if (is_packed(map, part))
        id_list_append(&map->packed->lists[part], id);
    else
        map->plain[part].ids[map->counts[part]] = id;
    map->counts[part]++;
}

static void put_stack(TailMap *map, StackId stack, StackId caller)
{
    if (map->packed)
        stack_list_append(&map->packed->stacks, stack, caller);
    else
        map->plain[STACKS].ids[map->counts[STACKS]] = stack;
    map->counts[STACKS]++;
}

static inline StackId get_stack(const TailMap *map, uint32_t id)
{
    return map->packed ? stack_list_get(&map->packed->stacks, map->table, id)
                       : map->plain[STACKS].ids[id];
}

bool tail_map_stack(const TailMap *map, uint32_t theirs, StackId *ours)
{
    if (theirs >= map->counts[STACKS])
        return false;
    *ours = get_stack(map, theirs);
    return true;
}

/* Not for stacks. */
static inline uint32_t get(const TailMap *map, Part part, uint32_t id)
{
    if (!id)
        return 0;
    return is_packed(map, part) ? id_list_get(&map->packed->lists[part], id)
                                : map->plain[part].ids[id];
}

static TailMap *start_map(StackTable *table, Packed *packed)
{
    TailMap *map = g_new0(TailMap, 1);
    map->table = stack_table_ref(table);
    map->packed = packed;
    for (Part part = 0; part < PART_COUNT; part++) {
        reserve(map, part, 1);
        if (part == STACKS)
            put_stack(map, STACK_ROOT, STACK_ROOT);
        else
            put(map, part, 0);
    }
    return map;
}

TailMap *tail_map_new(StackTable *table)
{
    return start_map(table, NULL);
}

TailMap *tail_map_new_packed(StackTable *table)
{
    return start_map(table, g_new0(Packed, 1));
}

void tail_map_free(TailMap *map)
{
    for (Part part = 0; map->packed && part < STACKS; part++)
        id_list_clear(&map->packed->lists[part]);
    if (map->packed)
        stack_list_clear(&map->packed->stacks);
    g_free(map->packed);
    for (Part part = 0; part < PART_COUNT; part++)
        g_free(map->plain[part].ids);
    stack_table_unref(map->table);
    g_free(map);
}

static void add_strings(TailMap *map, const Kiln__TableTail *tail)
{
    reserve(map, STRINGS, tail->n_string_length);
    size_t at = 0;
    for (size_t i = 0; i < tail->n_string_length; i++) {
        size_t length = tail->string_length[i];
        const char *text = length ? (const char *)tail->string_data.data + at : NULL;
        put(map, STRINGS, text ? stack_table_add_bytes(map->table, text, length) : 0);
        at += length;
    }
}

static void add_functions(TailMap *map, const Kiln__TableTail *tail)
{
    reserve(map, FUNCTIONS, tail->n_function_name);
    for (size_t i = 0; i < tail->n_function_name; i++) {
        Function function = {
            .name = get(map, STRINGS, tail->function_name[i]),
            .system_name = get(map, STRINGS, tail->function_system_name[i]),
            .file = get(map, STRINGS, tail->function_file[i]),
            .start_line = tail->function_start_line[i],
        };
        put(map, FUNCTIONS, stack_table_add_function(map->table, function));
    }
}

static void add_frames(TailMap *map, const Kiln__TableTail *tail)
{
    reserve(map, FRAMES, tail->n_frame_function);
    for (size_t i = 0; i < tail->n_frame_function; i++) {
        Frame frame = {
            .function = get(map, FUNCTIONS, tail->frame_function[i]),
            .line = tail->frame_line[i],
            .kind = tail->frame_kind[i],
            .binary = get(map, STRINGS, tail->frame_binary[i]),
            .build_id = get(map, STRINGS, tail->frame_build_id[i]),
            .offset = tail->frame_offset[i],
        };
        put(map, FRAMES, stack_table_add_frame(map->table, frame));
    }
}

static void add_stacks(TailMap *map, const Kiln__TableTail *tail)
{
    reserve(map, STACKS, tail->n_stack_frame);
    for (size_t i = 0; i < tail->n_stack_frame; i++) {
        StackId caller = get_stack(map, map->counts[STACKS] - tail->stack_caller_distance[i]);
        FrameId frame = get(map, FRAMES, tail->stack_frame[i]);
        put_stack(map, stack_table_push(map->table, caller, frame), caller);
    }
}

/* The same, faster where the table has most of them. It overwrites the tail's frames. */
static void find_stacks(TailMap *map, Kiln__TableTail *tail, StackFinder *finder)
{
    const size_t count = tail->n_stack_frame, before = map->counts[STACKS];
    const uint32_t *distances = tail->stack_caller_distance;
    FrameId *frames = tail->stack_frame;
    for (size_t i = 0; i < count; i++)
        frames[i] = map->plain[FRAMES].ids[frames[i]];

    reserve(map, STACKS, count);
    StackId *ids = map->plain[STACKS].ids + before;
    stack_finder_find(finder, distances, frames, count, ids);
    for (size_t i = 0; i < count; i++)
        if (ids[i] == STACK_NOT_FOUND)
            ids[i] = stack_table_push(map->table, *(ids + i - distances[i]), frames[i]);
    map->counts[STACKS] += count;
}

static void add_label_sets(TailMap *map, const Kiln__TableTail *tail)
{
    reserve(map, LABEL_SETS, tail->n_label_rest);
    for (size_t i = 0; i < tail->n_label_rest; i++) {
        LabelSetId rest = get(map, LABEL_SETS, tail->label_rest[i]);
        StringId name = get(map, STRINGS, tail->label_name[i]);
        StringId value = get(map, STRINGS, tail->label_value[i]);
        put(map, LABEL_SETS, stack_table_add_label(map->table, rest, name, value));
    }
}

bool tail_map_append(TailMap *map, const void *bytes, size_t length, GError **error)
{
    return tail_map_append_with(map, NULL, bytes, length, error);
}

bool tail_map_append_with(TailMap *map, StackFinder *finder, const void *bytes, size_t length,
                          GError **error)
{
    if (!length)
        return true;
    const uint32_t *counts = map->counts;
    TableSize size = {counts[STRINGS], counts[FUNCTIONS], counts[FRAMES], counts[STACKS],
                      counts[LABEL_SETS]};
    proto_auto Kiln__TableTail *tail = table_tail_decode(bytes, length, size, error);
    if (!tail)
        return false;

    add_strings(map, tail);
    add_functions(map, tail);
    add_frames(map, tail);
    bool table_has_others = stack_table_size(map->table).stacks > map->counts[STACKS];
    if (finder && table_has_others && !map->packed)
        find_stacks(map, tail, finder);
    else
        add_stacks(map, tail);
    add_label_sets(map, tail);
    return true;
}

IdMap tail_map_stacks(const TailMap *map)
{
    g_assert(!map->packed);
    return (IdMap){map->plain[STACKS].ids, map->counts[STACKS]};
}

IdMap tail_map_label_sets(const TailMap *map)
{
    return (IdMap){map->plain[LABEL_SETS].ids, map->counts[LABEL_SETS]};
}

uint32_t tail_map_count_label_sets(const TailMap *map)
{
    g_autofree bool *seen = g_new0(bool, stack_table_size(map->table).label_sets);
    uint32_t count = 0;
    for (uint32_t i = 0; i < map->counts[LABEL_SETS]; i++) {
        count += !seen[map->plain[LABEL_SETS].ids[i]];
        seen[map->plain[LABEL_SETS].ids[i]] = true;
    }
    return count;
}

size_t tail_map_bytes(const TailMap *map)
{
    size_t bytes = sizeof *map;
    for (Part part = 0; part < PART_COUNT; part++)
        bytes += map->plain[part].capacity * sizeof(uint32_t);
    if (!map->packed)
        return bytes;
    for (Part part = 0; part < STACKS; part++)
        bytes += sizeof(IdList) + map->packed->lists[part].bytes;
    return bytes + stack_list_bytes(&map->packed->stacks);
}
