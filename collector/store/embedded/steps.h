/* The steps that rewrite files, most of them to take space back from some namespaces. Each is whole
 * or not at all, also across a crash, and fails with KILN_ERROR_CONFLICT if its files were written
 * to meanwhile. */
#pragma once

#include "collector/store/embedded/allowance.h"
#include "collector/store/embedded/state.h"

/* Thins the hour, the six hours or the day from `start` to rows of `level`. Where other namespaces
 * have much in those files it goes in rounds, and it is each round that is whole or not at all. */
bool step_thin(Embedded *store, Level level, int64_t start, GHashTable *namespaces,
               Allowance *allowance, GError **error);

/* Deletes all that the namespaces have in one file. */
bool step_delete(Embedded *store, Partition *partition, GHashTable *namespaces,
                 Allowance *allowance, GError **error);

/* For a disk too full for any other step. False if no roll-up's file is left. */
bool step_delete_rollup(Embedded *store);

/* step_delete in the room that spare.h holds. Where that is too little, a whole file goes: one of
 * these namespaces' own, or as a last resort this one. */
bool step_delete_on_full_disk(Embedded *store, Partition *partition, GHashTable *namespaces,
                              Allowance *allowance);

/* Empties the oldest file that is set aside. Its name stays, and with it the warning. */
bool step_empty_damaged(Embedded *store);

/* Once the folder is of today's format, rewrites the newest file that is not. `did` says whether
 * there was one. */
bool step_upgrade(Embedded *store, bool *did, GError **error);

/* How much time a step to `level` thins at once. */
static inline int64_t step_span(Level level)
{
    return MAX(level_span(level), NS_PER_HOUR);
}
