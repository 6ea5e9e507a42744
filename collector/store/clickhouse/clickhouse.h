/* The store that any number of collectors share: tables in ClickHouse (see docs/scaling.md). */
#pragma once

#include "collector/store/clickhouse/options.h"
#include "collector/store/store.h"

/* Makes or updates the tables. If ClickHouse is away, that waits for its return, and until then
 * every operation fails with the cause. Only what waiting cannot mend is an error here. */
Store *clickhouse_store_open(const ClickHouseOptions *options, GError **error);

/* Applies retention and builds every roll-up that is due. */
bool clickhouse_store_maintain(Store *store, GError **error);
