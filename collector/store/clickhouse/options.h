/* The settings of the ClickHouse store. */
#pragma once

#include <stdint.h>

/* The strings are borrowed for as long as the store lasts. Only `url` is required. */
typedef struct {
    char *url; /* of the HTTP interface */
    char *database;
    char *user;
    char *password_file; /* read for each request, so that it may be renewed */
    char *ca_file;
    char *cluster; /* makes the tables replicated, and spreads them over this cluster's shards */

    char *storage_policy;
    int64_t
        move_after; /* the end of a day, to the policy's last volume; 0 leaves it to the policy */

    int64_t retention; /* 0 for DEFAULT_RETENTION */

    /* A clock to use instead of time_now. No thread then keeps the store in order, and
     * clickhouse_store_maintain does. */
    const int64_t *clock;
} ClickHouseOptions;
