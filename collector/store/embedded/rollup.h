/* Builds roll-ups: one row for each series and minute, ten minutes, hour, six hours and day, and
 * beside them one that adds up a whole family of series. They are derived, and can always be built
 * again. */
#pragma once

#include "collector/store/embedded/state.h"

/* A roll-up is due once its time has been over, and its data unchanged, for this long. */
#define ROLLUP_QUIET (5 * NS_PER_SECOND)
#define FILE_ROLLUP_QUIET NS_PER_MINUTE

/* A family with fewer series in a roll-up gets no row of its own. */
#define MIN_FAMILY_SERIES 4

/* Builds an hour's stale roll-ups that are due, or `all`, in short transactions. */
bool rollup_hour(Embedded *store, Partition *partition, bool all, GError **error);

/* Adds the family rows beside a service's rows of one level and time. */
void rollup_families(Writer *writer, Database *db, int64_t service, Level level, int64_t time);

/* Builds up to `most` of the roll-ups that finished stretches of six hours and days lack. */
bool rollup_files(Embedded *store, unsigned most, GError **error);
