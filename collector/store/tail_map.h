/* Follows a stack table that is somewhere else, through its tails, without keeping a copy: each
 * entry goes straight into a table of ours, and only the translation of its id stays. Many tables
 * that hold much the same stacks then cost at most four bytes an entry each. */
#pragma once

#include "collector/store/stack_finder.h"

typedef struct TailMap TailMap;

/* Our id for each of theirs. */
typedef struct {
    const uint32_t *ids;
    uint32_t count;
} IdMap;

/* Holds a reference to `table`. */
TailMap *tail_map_new(StackTable *table);

/* The same, with under a byte for each stack. Looking one up is slower and reads `table`, and
 * tail_map_stacks may not be called. */
TailMap *tail_map_new_packed(StackTable *table);

void tail_map_free(TailMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TailMap, tail_map_free)

/* Takes the next TableTail. One that is refused changes neither the map nor its table. */
bool tail_map_append(TailMap *map, const void *bytes, size_t length, GError **error);

/* The same, with a finder of the map's table: faster if that table has most of the stacks. */
bool tail_map_append_with(TailMap *map, StackFinder *finder, const void *bytes, size_t length,
                          GError **error);

/* False if their table has no such stack. */
bool tail_map_stack(const TailMap *map, uint32_t theirs, StackId *ours);

/* Valid until the next append. */
IdMap tail_map_stacks(const TailMap *map);
IdMap tail_map_label_sets(const TailMap *map);

/* Of their label sets, how many differ. */
uint32_t tail_map_count_label_sets(const TailMap *map);

size_t tail_map_bytes(const TailMap *map);
