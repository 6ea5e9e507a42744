/* Sends statements to ClickHouse's HTTP interface. Any number of threads may share a connection. */
#pragma once

#include "collector/store/clickhouse/options.h"
#include "collector/store/clickhouse/rows.h"
#include "collector/store/store.h"
#include "lib/base/cancel.h"

/* No read goes to a replica that is further behind than this. */
#define MAX_REPLICA_DELAY_SECONDS 10

typedef struct {
    const char *sql;
    const char *columns; /* of a SELECT, as rows_new takes them; NULL for any other statement */
    const GString *rows; /* for an INSERT that ends with FORMAT RowBinary */

    const char *settings; /* more of them, as "&name=value" */
    bool before_database; /* the database need not exist, so `sql` names it */
    unsigned timeout_ms;  /* two minutes by default */
    const Cancel *cancel;
    const StoreQuery *query;   /* that may be abandoned, and whose cost is limited */
    const StoreLimits *limits; /* of the answer; NULL for the defaults */
} Statement;

typedef struct Connection Connection;

/* Borrows the options, with every default filled in. Checks them, and sends nothing. */
Connection *connection_new(const ClickHouseOptions *options, GError **error);
void connection_free(Connection *connection);

/* Asks for the server's version, which decides some settings. */
bool connection_greet(Connection *connection, const Cancel *cancel, GError **error);

/* Whether the server is of 2024 or later. */
bool connection_is_current(const Connection *connection);

/* An error names the cause. It is KILN_ERROR_FAILED for a wrong URL, password, certificate or
 * cluster, KILN_ERROR_LIMIT for a query that is too large, and otherwise KILN_ERROR_UNAVAILABLE. */
Rows *connection_select(Connection *connection, Statement statement, GError **error);
bool connection_run(Connection *connection, Statement statement, GError **error);

/* Returns once every shard has its rows. No rows are no request. */
bool connection_insert(Connection *connection, const char *table, const GString *rows,
                       GError **error);
