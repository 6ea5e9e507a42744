/* Works out which stretch of time each stored row covers. */
#pragma once

#include "collector/store/engine.h"

/* Sorts the rows (StoredRow) by series and time, and sets each one's `cover`, which is not empty.
 */
void covers_place(GArray *rows, const GPtrArray *series);

/* Whether the snapshot after this one may still be on its way. */
bool covers_awaits_next(const StoredRow *row, int64_t now);

/* Pods report in turn, so near the present only some have. This holds the last snapshot of each of
 * the others, unless a new series has taken its place, for as long as the newest. */
void covers_hold_latest(GArray *rows, const StoreQuery *query);
