#include "collector/store/stack_list.h"

/* A run ends with its group, which bounds the walk. */
#define GROUP 32

typedef struct {
    uint32_t ends_before;
    uint32_t ends; /* a bit for each place at which a run ends */
} Group;

void stack_list_clear(StackList *list)
{
    id_list_clear(&list->ends);
    g_clear_pointer(&list->groups, g_array_unref);
}

void stack_list_append(StackList *list, StackId stack, StackId its_caller)
{
    bool starts_group = list->count % GROUP == 0;
    if (!list->count) {
        list->groups = g_array_new(FALSE, FALSE, sizeof(Group));
    } else if (starts_group || its_caller != list->last) {
        uint32_t place = list->count - 1;
        g_array_index(list->groups, Group, place / GROUP).ends |= UINT32_C(1) << place % GROUP;
        id_list_append(&list->ends, list->last);
    }
    if (starts_group)
        g_array_append_vals(list->groups, &(Group){list->ends.count}, 1);
    list->last = stack;
    list->count++;
}

StackId stack_list_get(const StackList *list, const StackTable *table, uint32_t index)
{
    Group group = g_array_index(list->groups, Group, index / GROUP);
    uint32_t later = group.ends >> index % GROUP;
    uint32_t run = group.ends_before + __builtin_popcount(group.ends) - __builtin_popcount(later);
    StackId stack = later ? id_list_get(&list->ends, run) : list->last;
    const StackNode *nodes = stack_table_stacks(table);
    for (uint32_t up = later ? (uint32_t)__builtin_ctz(later) : list->count - 1 - index; up; up--)
        stack = nodes[stack].caller;
    return stack;
}

size_t stack_list_bytes(const StackList *list)
{
    return list->ends.bytes + list->count / GROUP * sizeof(Group);
}
