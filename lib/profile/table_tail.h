/* The entries that a stack table gained between two sizes, as bytes (TableTail in
 * proto/table.proto). The agent's stream and the store both carry tables this way. */
#pragma once

#include "lib/profile/stack_table.h"
#include "proto/table.pb-c.h"

/* No bytes at all when the sizes are equal. */
GBytes *table_tail_encode(const StackTable *table, TableSize from, TableSize to);

/* The same, as a tail of a longer table: one of size `before`, with all of `table` appended. */
GBytes *table_tail_encode_after(const StackTable *table, TableSize before, TableSize from,
                                TableSize to);

/* A size of the appended table, and an id of it in an array of `before` entries, as they are in
 * that longer one. */
TableSize table_size_after(TableSize before, TableSize size);
static inline uint32_t table_id_after(uint32_t before, uint32_t id)
{
    return id ? before + id - 1 : 0;
}

/* The size of a table that ends with this tail. False if it is not one. */
bool table_tail_end(const void *bytes, size_t length, TableSize *end);

/* A size past `from` and up to `to`, whose tail takes a few MiB at most to encode or decode. A long
 * tail is best carried as several such. */
TableSize table_tail_step(const StackTable *table, TableSize from, TableSize to);

/* The memory to decode a tail and to add it to a table; the second reserves it. */
size_t table_tail_memory(const void *bytes, size_t length);
bool table_tail_reserve(const void *bytes, size_t length, GError **error);

/* A tail, of at least one byte, that continues a table of `size`. Its columns are even, its ids are
 * plain and exist, and each stack and label set follows the one that it extends. A frame of an
 * unknown kind is native. For proto_auto. */
Kiln__TableTail *table_tail_decode(const void *bytes, size_t length, TableSize size,
                                   GError **error);

/* Appends a tail that starts at the table's present size, so that ids stay the sender's. Every id
 * is checked; a tail that is refused leaves the table as it was. */
bool table_tail_append(StackTable *table, const void *bytes, size_t length, GError **error);

/* Like stack_table_push, for a stack that the caller knows to be new: it is not looked for. */
StackId table_tail_append_stack(StackTable *table, StackId caller, FrameId frame);
