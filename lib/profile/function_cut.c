#include "lib/profile/function_cut.h"

#include "lib/base/reserve.h"
#include "lib/profile/stack_map.h"

typedef enum {
    UNTESTED,
    OTHER_FUNCTION,
    THE_FUNCTION,
} Verdict;

/* Each stack's outermost call of the function, or the root where it has none. */
static StackId *find_calls(const Profile *profile, const char *function)
{
    const StackTable *table = profile->table;
    TableSize size = stack_table_size(table);
    const StackNode *nodes = stack_table_stacks(table);
    g_autoptr(Namesakes) namesakes =
        label_is_possible(function) ? namesakes_new(&profile, 1, 1) : NULL;
    g_autofree uint8_t *verdicts = g_new0(uint8_t, size.frames);
    StackId *calls = g_new0(StackId, size.stacks);
    for (StackId id = 1; id < size.stacks; id++) {
        FrameId frame = nodes[id].frame;
        if (verdicts[frame] == UNTESTED)
            verdicts[frame] =
                frame_is_of(function, namesakes, table, frame) ? THE_FUNCTION : OTHER_FUNCTION;
        calls[id] = calls[nodes[id].caller] ?: verdicts[frame] == THE_FUNCTION ? id : STACK_ROOT;
    }
    return calls;
}

/* Each stack from that call down, on the map's table. */
static StackId *start_at_calls(const StackTable *table, const StackId *calls, StackMap *map,
                               StackTable *out)
{
    uint32_t count = stack_table_size(table).stacks;
    const StackNode *nodes = stack_table_stacks(table);
    StackId *cut = g_new0(StackId, count);
    for (StackId id = 1; id < count && memory_check(id, NULL); id++)
        if (calls[id])
            cut[id] =
                stack_table_push(out, cut[nodes[id].caller], stack_map_frame(map, nodes[id].frame));
    return cut;
}

Profile *profile_cut(const Profile *profile, TreeShape shape, const char *function, GError **error)
{
    if (!memory_reserve(3 * sizeof(StackId) * stack_table_size(profile->table).stacks +
                            profile->samples->len * sizeof(Sample),
                        error))
        return NULL;

    g_autoptr(Profile) result = profile_new_like(profile, NULL);
    g_autoptr(StackMap) map = stack_map_new(profile->table, result->table);
    g_autofree StackId *calls = find_calls(profile, function);
    g_autofree StackId *below =
        shape == TREE_CALLEES ? start_at_calls(profile->table, calls, map, result->table) : NULL;
    for (unsigned i = 0; i < profile->samples->len && memory_check(i, NULL); i++) {
        Sample sample = profile_samples(profile)[i];
        if (calls[sample.stack])
            profile_add(result,
                        below ? below[sample.stack] : stack_map_stack(map, calls[sample.stack]),
                        stack_map_labels(map, sample.labels), sample.value);
    }
    profile_compact(result);
    return memory_reserve(0, error) ? g_steal_pointer(&result) : NULL;
}
