/* The entries that a stack table gained between two sizes, as bytes (TableTail in
 * proto/table.proto). The agent's stream and the store both carry tables this way. */
#pragma once

#include "lib/profile/stack_table.h"
#include "proto/table.pb-c.h"

/* No bytes at all when the sizes are equal. */
GBytes *table_tail_encode(const StackTable *table, TableSize from, TableSize to);

/* Gives an unpacked tail plain ids, which are still to be checked, in place of relative ones. */
void table_tail_resolve(Kiln__TableTail *tail);

/* Appends a tail that starts at the table's present size, so that ids stay the sender's. Every id
 * is checked; a tail that is refused leaves the table as it was. */
bool table_tail_append(StackTable *table, const void *bytes, size_t length, GError **error);
