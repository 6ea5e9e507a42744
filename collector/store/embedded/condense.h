/* Adds up some namespaces' profiles of six hours or of a day into one thinned row for each series.
 * They go to a new file, where each service has one stack table in place of one for each hour. */
#pragma once

#include "collector/store/embedded/allowance.h"
#include "collector/store/embedded/state.h"

/* `sources` (Partition) are hours and thinned files within the stretch, and `namespaces` is a set.
 * Returns the unfinished file. KILN_ERROR_CONFLICT if a source has a stale roll-up, or has gone. */
Partition *condense(Embedded *store, const GPtrArray *sources, GHashTable *namespaces, Level level,
                    int64_t start, Allowance *allowance, GError **error);
