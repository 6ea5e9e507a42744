/* The store that any number of collectors share: tables in ClickHouse (see docs/scaling.md). */
#pragma once

#include "collector/store/store.h"

/* The strings are borrowed for as long as the store lasts. Only `url` is required. */
typedef struct {
    char *url; /* of the HTTP interface */
    char *database;
    char *user;
    char *password_file; /* read for each request, so that it may be renewed */
    char *ca_file;
    char *cluster; /* makes the tables replicated, and spreads them over this cluster's shards */

    int64_t retention; /* 0 for DEFAULT_RETENTION */

    /* A clock to use instead of time_now. No thread then keeps the store in order, and
     * clickhouse_store_maintain does. */
    const int64_t *clock;
} ClickHouseOptions;

/* Makes or updates the tables. If ClickHouse is away, that waits for its return, and until then
 * every operation fails with the cause. Only what waiting cannot mend is an error here. */
Store *clickhouse_store_open(const ClickHouseOptions *options, GError **error);

/* Applies retention and builds every roll-up that is due. */
bool clickhouse_store_maintain(Store *store, GError **error);
