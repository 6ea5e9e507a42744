/* Works out which stretch of time each stored row covers. */
#pragma once

#include "collector/store/engine.h"

/* A snapshot that states no duration is held until the next, if that comes within this time. */
#define MAX_HOLD (5 * NS_PER_MINUTE + WINDOW_NS)

/* What a range holds depends on the rows from this long before it, until MAX_HOLD after it. */
#define COVERS_REACH MAX(STORE_MAX_COVER, 2 * MAX_HOLD)

/* Sorts the rows (StoredRow) by series and time, and sets each one's `cover`, which is not empty.
 */
void covers_place(GArray *rows, const GPtrArray *series, Span range);

/* Whether the profile after this one may still be on its way. */
bool covers_awaits_next(const StoredRow *row, int64_t now);
