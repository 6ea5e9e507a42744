/* Looks up many stacks of a table at once. One lookup mostly waits for memory, and the next needs
 * its answer; lookups in different call paths can wait together. */
#pragma once

#include "lib/profile/stack_table.h"

#define STACK_NOT_FOUND UINT32_MAX

typedef struct StackFinder StackFinder;

/* Borrows the table, which may grow between calls. */
StackFinder *stack_finder_new(const StackTable *table);
void stack_finder_free(StackFinder *finder);

/* Node i calls frames[i] from the stack ids[i - distances[i]], which may lie before `ids`. Sets
 * ids[i] to its stack or to STACK_NOT_FOUND, which it may also give for one that the table has. */
void stack_finder_find(StackFinder *finder, const uint32_t *distances, const FrameId *frames,
                       size_t count, StackId *ids);
