/* Builds each service's roll-ups of ten minutes, an hour and a day, each from the deduplicated rows
 * of the tier below.
 *
 * A slot's version is the number of its writes. A roll-up is built for the version that was seen
 * before it began, and then recorded; readers use it only while that is still the version. So
 * neither late data, nor a build that is cut short, nor two at once can change an answer. */
#pragma once

#include "collector/store/clickhouse/state.h"

/* The services whose hashes fall in one of `count` equal ranges. */
typedef struct {
    uint64_t number, count;
} Share;

Rollups *rollups_new(ClickHouse *store);
void rollups_free(Rollups *rollups);

/* Takes each of the share's stale slots a step further, and tells whether there were any. */
bool rollups_advance(Rollups *rollups, Share share, bool *busy, GError **error);

/* A query for the slots that are over and lack a current roll-up, finest first. */
char *rollups_stale_sql(const ClickHouse *store, Share share);
