/* An append-only list of a table's stacks, most of which are called by the one before them. Only
 * the last of each such run is kept, and the others are found by walking up from it. */
#pragma once

#include "collector/store/id_list.h"
#include "lib/profile/stack_table.h"

/* All zero is an empty list. */
typedef struct {
    uint32_t count;
    StackId last;   /* its run is still open */
    IdList ends;    /* of the other runs */
    GArray *groups; /* says which places hold those */
} StackList;

void stack_list_clear(StackList *list);
void stack_list_append(StackList *list, StackId stack, StackId its_caller);

/* `index` is below the list's count. */
StackId stack_list_get(const StackList *list, const StackTable *table, uint32_t index);

size_t stack_list_bytes(const StackList *list);
