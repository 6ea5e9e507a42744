/* Opens the store, and keeps it in order in the background: retention, then roll-ups. */
#include "collector/store/embedded/embedded.h"

#include "collector/store/embedded/rollup.h"

#define MAINTENANCE_MS 1000

/* A roll-up's file is costly to build, so one that failed waits this many rounds. */
#define ROUNDS_AFTER_FAILED_FILE 600

/* Deletes the oldest files while they are too old or too large, but never the present hour's. */
static void apply_retention(Embedded *store)
{
    int64_t now = embedded_now(store);
    uint64_t bytes = catalog_measure(store->catalog);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(writers_lock(store->writers));
    g_autoptr(GArray) all = catalog_list(store->catalog);
    for (unsigned i = 0; i < all->len; i++) {
        const Listed *listed = &g_array_index(all, Listed, i);
        int64_t first_hour_end = listed->partition->start + NS_PER_HOUR;
        bool too_old = first_hour_end <= now - store->retention;
        bool too_large = store->retention_size && bytes > store->retention_size;
        if (!too_old && !(too_large && first_hour_end <= now))
            break;

        catalog_delete(store->catalog, listed->partition);
        bytes -= MIN(bytes, listed->facts.bytes);
        embedded_count(store, &store->counters.partitions_deleted, 1);
        /* A deleted roll-up's hours are next in line, and it must not be built again. */
        if (!too_old)
            catalog_raise_horizon(store->catalog, listed->partition->level == LEVEL_HOUR
                                                      ? first_hour_end
                                                      : listed->partition->start + 1);
    }
    writers_trim(store->writers, now);

    g_autoptr(GMutexLocker) counting = g_mutex_locker_new(&store->counters_lock);
    store->counters.bytes = bytes;
}

static bool build_hours(Embedded *store, GError **error)
{
    bool all_built = true;
    g_autoptr(GArray) all = catalog_list(store->catalog);
    for (unsigned i = all->len; i-- > 0;) {
        const Listed *listed = &g_array_index(all, Listed, i);
        if (listed->facts.has_stale && listed->facts.state == PARTITION_READY &&
            !rollup_hour(store, listed->partition, all_built ? error : NULL))
            all_built = false;
    }
    return all_built;
}

void embedded_store_maintain(Store *base)
{
    Embedded *store = (Embedded *)base;
    apply_retention(store);
    build_hours(store, NULL);
    rollup_files(store, UINT_MAX, NULL);
}

static void report(const GError *error)
{
    if (error->code != KILN_ERROR_CONFLICT && error->code != KILN_ERROR_CANCELLED)
        g_warning("cannot build roll-ups, so long ranges are slower: %s", error->message);
}

static void *maintain_until_stopped(void *data)
{
    Embedded *store = data;
    bool failing = false;
    unsigned files_wait = 0;
    do {
        apply_retention(store);
        g_autoptr(GError) error = NULL;
        if (!build_hours(store, &error) && !failing)
            report(error);
        failing = error != NULL;

        /* One at a time, so that a backlog of them does not hold up the rest. */
        files_wait -= files_wait > 0;
        if (!failing && !files_wait && !rollup_files(store, 1, &error)) {
            report(error);
            files_wait = ROUNDS_AFTER_FAILED_FILE;
        }
    } while (cancel_sleep(store->stopping, MAINTENANCE_MS));
    return NULL;
}

static void embedded_free(Store *base)
{
    Embedded *store = (Embedded *)base;
    cancel_trigger(store->stopping);
    if (store->maintainer)
        g_thread_join(store->maintainer);
    cancel_free(store->stopping);
    census_free(store->census);
    table_cache_free(store->tables);
    writers_free(store->writers);
    catalog_free(store->catalog);
    g_free(store->counters.write_error);
    g_free(store);
}

static const StoreEngine engine = {
    .commit = embedded_commit,
    .import = embedded_import,
    .series = embedded_series,
    .merge = embedded_merge,
    .totals = embedded_totals,
    .rows = embedded_rows,
    .samples = embedded_samples,
    .format_id = embedded_format_id,
    .warn_of_losses = embedded_warn_of_losses,
    .sample_labels = embedded_sample_labels,
    .status = embedded_status,
    .write_metrics = embedded_write_metrics,
    .free = embedded_free,
};

Store *embedded_store_open(const EmbeddedOptions *options, GError **error)
{
    Catalog *catalog = catalog_open(options->folder, error);
    if (!catalog)
        return NULL;

    Embedded *store = g_new(Embedded, 1);
    *store = (Embedded){
        .base = {&engine, STORE_DEFAULT_LIMITS},
        .retention = options->retention ? options->retention : DEFAULT_RETENTION,
        .retention_size = options->retention_size,
        .clock = options->clock,
        .catalog = catalog,
        .writers = writers_new(catalog),
        .tables = table_cache_new(),
        .census = census_new(catalog),
        .stopping = cancel_new(),
    };
    if (!store->clock)
        store->maintainer = g_thread_new("maintenance", maintain_until_stopped, store);
    return &store->base;
}
