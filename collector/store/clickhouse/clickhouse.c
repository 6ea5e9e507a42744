/* Opens the store, and does this collector's share of keeping it in order. */
#include "collector/store/clickhouse/clickhouse.h"

#include "collector/store/clickhouse/batch.h"
#include "collector/store/clickhouse/dictionary.h"
#include "collector/store/clickhouse/inserter.h"
#include "collector/store/clickhouse/rollups.h"
#include "collector/store/clickhouse/storage_policy.h"

#define BUSY_PAUSE_MS 1000
#define IDLE_PAUSE_MS 5000
#define CHORES_US (5 * G_TIME_SPAN_MINUTE)

/* The others take over from a collector that has been silent for this long. */
#define ABSENCE_NS (45 * NS_PER_SECOND)

/* Tables may be dropped, and made again by another collector, between two writes. */
static bool check_tables(ClickHouse *store, GError **error)
{
    uint64_t made;
    if (g_atomic_int_get(&store->prepared) &&
        (!facts_get(store->connection, FACT_MADE, store->stopping, &made, NULL) ||
         made != store->made))
        g_atomic_int_set(&store->prepared, false);
    return clickhouse_prepare(store, error);
}

/* Shares only save work: nothing goes wrong while collectors disagree about them. */
static bool find_share(ClickHouse *store, Share *share, GError **error)
{
    int64_t now = clickhouse_now(store);
    g_autoptr(GString) row = g_string_new(NULL);
    PUT(row, uint32_t, now / NS_PER_DAY);
    PUT(row, uint64_t, store->id);
    PUT(row, int64_t, now);
    g_autofree char *sql = g_strdup_printf(
        "SELECT DISTINCT id FROM maintainers WHERE seen > %" PRId64 " AND id != %" PRIu64,
        now - ABSENCE_NS, store->id);
    Statement announcement = {"INSERT INTO maintainers FORMAT RowBinary", .rows = row,
                              .cancel = store->stopping};
    if (!connection_run(store->connection, announcement, error))
        return false;

    g_autoptr(Rows) others = connection_select(
        store->connection, (Statement){sql, "n", .cancel = store->stopping}, error);
    for (*share = (Share){0, 1}; rows_remain(others); share->count++)
        share->number += rows_unsigned(others) < store->id;
    return others;
}

static bool do_chores(ClickHouse *store, Share share, GError **error)
{
    uint64_t dropped = 0;
    bool done = share.number > 0 || schema_drop_days(store->connection, &store->options,
                                                     clickhouse_horizon(store) / NS_PER_DAY,
                                                     store->stopping, &dropped, error);
    clickhouse_count(store, &store->counters.partitions_deleted, dropped);
    return done && clickhouse_measure(store, error) &&
           (share.number > 0 || storage_policy_apply(store, error));
}

bool clickhouse_store_maintain(Store *base, GError **error)
{
    ClickHouse *store = (ClickHouse *)base;
    const Share all = {0, 1};
    bool going = check_tables(store, error) && do_chores(store, all, error);
    for (bool busy = true; going && busy;)
        going = rollups_advance(store->rollups, all, &busy, error);
    return going;
}

static void *maintain_until_stopped(void *data)
{
    ClickHouse *store = data;
    bool failing = false, busy = false;
    int64_t chores_at = 0;
    do {
        g_autoptr(GError) error = NULL;
        Share share;
        if (check_tables(store, &error) && find_share(store, &share, &error)) {
            if (g_get_monotonic_time() >= chores_at) {
                chores_at = g_get_monotonic_time() + CHORES_US;
                do_chores(store, share, &error);
            }
            rollups_advance(store->rollups, share, &busy, error ? NULL : &error);
        }
        if (error && !failing && error->code != KILN_ERROR_CANCELLED)
            g_warning("cannot build roll-ups or apply retention: %s", error->message);
        failing = error != NULL;
    } while (cancel_sleep(store->stopping, busy && !failing ? BUSY_PAUSE_MS : IDLE_PAUSE_MS));
    return NULL;
}

static void clickhouse_free(Store *base)
{
    ClickHouse *store = (ClickHouse *)base;
    cancel_trigger(store->stopping);
    if (store->maintainer)
        g_thread_join(store->maintainer);
    cancel_free(store->stopping);
    rollups_free(store->rollups);
    dictionaries_free(store->dictionaries);
    inserter_free(store->inserter);
    inserter_free(store->quick_inserter);
    g_clear_pointer(&store->connection, connection_free);
    g_free(store->counters.write_error);
    g_free(store);
}

static const StoreEngine engine = {
    .is_shared = true,
    .reserve = batch_reserve,
    .commit = clickhouse_commit,
    .import = clickhouse_import,
    .each_series = clickhouse_each_series,
    .series = clickhouse_series,
    .merge = clickhouse_merge,
    .totals = clickhouse_totals,
    .rows = clickhouse_rows,
    .samples = clickhouse_samples,
    .format_id = clickhouse_format_id,
    .warn_of_losses = clickhouse_warn_of_losses,
    .sample_labels = clickhouse_sample_labels,
    .status = clickhouse_status,
    .write_metrics = clickhouse_write_metrics,
    .free = clickhouse_free,
};

Store *clickhouse_store_open(const ClickHouseOptions *options, GError **error)
{
    ClickHouse *store = g_new(ClickHouse, 1);
    *store = (ClickHouse){
        .base = {&engine, STORE_DEFAULT_LIMITS},
        .options = *options,
        .dictionaries = dictionaries_new(),
        .rollups = rollups_new(store),
        .id = random_id(),
        .stopping = cancel_new(),
    };
    store->options.database = options->database ?: "kiln";
    store->options.user = options->user ?: "default";
    store->options.retention = options->retention ?: DEFAULT_RETENTION;

    g_autoptr(GError) cause = NULL;
    store->connection = connection_new(&store->options, &cause);
    store->inserter = inserter_new(store);
    store->quick_inserter = inserter_new(store);
    if (!store->connection ||
        (!(clickhouse_prepare(store, &cause) && storage_policy_apply(store, &cause)) &&
         cause->code != KILN_ERROR_UNAVAILABLE)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        clickhouse_free(&store->base);
        return NULL;
    }
    if (cause)
        clickhouse_note_write(store, cause);
    if (!options->clock)
        store->maintainer = g_thread_new("maintenance", maintain_until_stopped, store);
    return &store->base;
}
