/* Lists the series in `names`, without reading their profiles. */
#include "collector/store/clickhouse/state.h"

#define PAGE_ROWS 20000
#define TIMEOUT_MS 30000

static char *condition_for(const ClickHouse *store, SeriesWalk walk)
{
    if (walk.namespace) {
        g_autofree char *label =
            g_strconcat(SERIES_SEPARATOR "namespace" SERIES_SEPARATOR, walk.namespace, NULL);
        g_autofree char *text = sql_text(label);
        return g_strdup_printf("day >= %" PRId64 " AND position(data, %s) %s 0", walk.today - 1,
                               text, *walk.namespace ? ">" : "=");
    }
    g_autofree char *push = sql_text(KEY_OF_PUSH), *upload = sql_text(KEY_OF_UPLOAD);
    return g_strdup_printf("day >= %" PRId64 " AND (day >= %" PRId64
                           " OR position(data, %s) > 0 OR position(data, %s) > 0)",
                           clickhouse_horizon(store) / NS_PER_DAY, walk.today - 1, push, upload);
}

bool clickhouse_each_series(Store *base, SeriesWalk walk)
{
    ClickHouse *store = (ClickHouse *)base;
    if (!clickhouse_prepare(store, NULL))
        return false;
    g_autofree char *condition = condition_for(store, walk);
    for (uint64_t after = 0;;) {
        g_autofree char *sql = g_strdup_printf(
            "SELECT hash, toInt64(maxIf(day, day < %" PRId64 ")), toInt64(max(day)), any(data)"
            " FROM names WHERE kind = %d AND hash > %" PRIu64 " AND %s"
            " GROUP BY hash ORDER BY hash LIMIT %d",
            walk.today, NAME_SERIES, after, condition, PAGE_ROWS);
        Statement statement = {sql, "nnns", .timeout_ms = TIMEOUT_MS, .cancel = store->stopping};
        g_autoptr(Rows) rows = connection_select(store->connection, statement, NULL);
        while (rows_remain(rows)) {
            after = rows_unsigned(rows);
            int64_t earlier = rows_signed(rows), last = rows_signed(rows);
            g_autofree char *key = rows_text(rows);
            if (earlier && earlier != last)
                walk.visit(walk.data, key, earlier);
            walk.visit(walk.data, key, last);
        }
        if (!rows || rows->count < PAGE_ROWS)
            return rows;
    }
}
