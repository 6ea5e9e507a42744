#include "collector/store/clickhouse/dictionary.h"
#include "collector/store/clickhouse/rollups.h"

#define REPORTED_LABELS 10
#define STATUS_TIMEOUT_MS 5000

/* Takes `sql`. After an error it sends nothing. */
static Rows *ask(ClickHouse *store, const char *columns, char *sql, GError **error)
{
    Statement statement = {sql, columns, .timeout_ms = STATUS_TIMEOUT_MS,
                           .cancel = store->stopping};
    Rows *rows = *error ? NULL : connection_select(store->connection, statement, error);
    g_free(sql);
    return rows;
}

static int64_t ask_number(ClickHouse *store, char *sql, GError **error)
{
    g_autoptr(Rows) rows = ask(store, "n", sql, error);
    return rows_remain(rows) ? rows_signed(rows) : 0;
}

bool clickhouse_measure(ClickHouse *store, GError **error)
{
    const ClickHouseOptions *options = &store->options;
    g_autofree char *parts = options->cluster
                                 ? g_strdup_printf("cluster('%s', system.parts)", options->cluster)
                                 : g_strdup("system.parts");
    GError *cause = NULL;
    int64_t bytes = ask_number(
        store,
        g_strdup_printf("SELECT sum(bytes_on_disk) FROM %s WHERE active AND database = '%s'", parts,
                        options->database),
        &cause);
    if (cause) {
        g_propagate_error(error, cause);
        return false;
    }
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->counters_lock);
    store->counters.bytes = bytes;
    return true;
}

/* A series' key is three fields of its type, and then each label's name and value. */
static json_t *count_label_values(ClickHouse *store, GError **error)
{
    int64_t day = (clickhouse_now(store) - NS_PER_DAY) / NS_PER_DAY;
    g_autoptr(Rows) rows = ask(
        store, "sn",
        g_strdup_printf(
            "SELECT pair.1 AS label, uniqExact(pair.2) AS variety FROM (SELECT arrayJoin("
            "arrayMap(i -> (fields[i * 2 + 4], fields[i * 2 + 5]),"
            " range(toUInt64(intDiv(length(fields) - 3, 2))))) AS pair FROM (SELECT splitByString("
            "unhex('FF'), data) AS fields FROM names WHERE kind = %d AND day >= %" PRId64
            ")) GROUP BY label ORDER BY variety DESC, label LIMIT %d",
            NAME_SERIES, day, REPORTED_LABELS),
        error);
    json_t *report = json_array();
    while (rows_remain(rows)) {
        g_autofree char *name = rows_text(rows);
        json_array_append_new(report, json_pack("{s:o, s:I}", "name", json_text(name), "values",
                                                (json_int_t)rows_signed(rows)));
    }
    return report;
}

static json_t *find_oldest(ClickHouse *store, GError **error)
{
    int64_t oldest = ask_number(store,
                                g_strdup_printf("SELECT min(start) FROM slots WHERE tier = %d AND "
                                                "start >= %" PRId64,
                                                TIER_HOUR, clickhouse_horizon(store)),
                                error);
    g_autofree char *text = time_format(oldest);
    return oldest ? json_string(text) : json_null();
}

json_t *clickhouse_status(Store *base)
{
    ClickHouse *store = (ClickHouse *)base;
    const ClickHouseOptions *options = &store->options;
    g_autofree char *retention = duration_format(options->retention);
    json_t *status =
        json_pack("{s:s, s:i, s:s, s:i, s:s, s:s?, s:[]}", "engine", "clickhouse", "format",
                  SCHEMA_VERSION, "retention", retention, "retention_bytes", 0, "database",
                  options->database, "cluster", options->cluster, "set_aside");

    g_autoptr(GError) error = NULL;
    if (clickhouse_prepare(store, &error))
        clickhouse_measure(store, &error);
    g_autofree char *stale = rollups_stale_sql(store, (Share){0, 1});
    int64_t awaiting =
        ask_number(store, g_strdup_printf("SELECT count() FROM (%s)", stale), &error);
    json_object_set_new(status, "rollups_awaited", json_integer(awaiting));
    json_object_set_new(status, "oldest", find_oldest(store, &error));
    json_object_set_new(status, "labels", count_label_values(store, &error));

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->counters_lock);
    const char *problem = error ? error->message : store->counters.write_error;
    json_object_set_new(status, "bytes", json_integer((json_int_t)store->counters.bytes));
    json_object_set_new(status, "write_error", problem ? json_text(problem) : json_null());
    return status;
}

void clickhouse_write_metrics(Store *base, GString *out)
{
    ClickHouse *store = (ClickHouse *)base;
    size_t cached = dictionaries_bytes(store->dictionaries);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->counters_lock);
    store_counters_write(&store->counters, cached, out);
}
