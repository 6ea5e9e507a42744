/* An agent that got no answer from an embedded store sends the same window to ClickHouse. An
 * embedded row does not name its run, so `migrate` knows its twin by series, time and total. */
#pragma once

#include "collector/store/clickhouse/batch.h"
#include "collector/store/clickhouse/state.h"

typedef struct Twins Twins;

/* The windows of one hour that were sent to ClickHouse itself. */
Twins *twins_read(ClickHouse *store, int64_t hour, GError **error);
void twins_free(Twins *twins);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Twins, twins_free)

/* If the moved profile has a twin, makes it take that one's place. Each is taken once, and by the
 * same profile in a later run. */
void twins_replace(Twins *twins, BatchProfile *profile);
