/* Opens the store, and keeps it in order in the background: retention, room, then roll-ups. */
#include "collector/store/embedded/embedded.h"

#include "collector/store/embedded/rollup.h"
#include "collector/store/embedded/room.h"
#include "collector/store/embedded/steps.h"
#include "lib/base/thread_priority.h"

#define MAINTENANCE_MS 1000

/* That of a long write, as writes may wait for it too. */
#define UPKEEP_NICENESS 5

/* A roll-up's file is costly to build, so one that failed waits this many rounds. */
#define ROUNDS_AFTER_FAILED_FILE 600

/* A roll-up goes with its first hour. */
static void apply_retention(Embedded *store)
{
    int64_t now = embedded_now(store);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(writers_lock(store->writers));
    g_autoptr(GArray) all = catalog_list(store->catalog);
    for (unsigned i = 0; i < all->len; i++) {
        Partition *partition = g_array_index(all, Listed, i).partition;
        int64_t end =
            partition->is_thinned ? partition_end(partition) : partition->start + NS_PER_HOUR;
        if (end <= now - store->retention) {
            catalog_delete(store->catalog, partition);
            embedded_count(store, &store->counters.partitions_deleted, 1);
        }
    }
    writers_trim(store->writers, now);
    if (folder_is_current(catalog_folder(store->catalog)))
        horizons_save(store->horizons);
}

static bool build_hours(Embedded *store, GError **error)
{
    bool all_built = true;
    g_autoptr(GArray) all = catalog_list(store->catalog);
    for (unsigned i = all->len; i-- > 0;) {
        const Listed *listed = &g_array_index(all, Listed, i);
        if (listed->facts.has_stale && listed->facts.state == PARTITION_READY &&
            !rollup_hour(store, listed->partition, false, all_built ? error : NULL))
            all_built = false;
    }
    return all_built;
}

static void make_all_room(Embedded *store)
{
    while (room_make(store->room))
        continue;
}

void embedded_store_maintain(Store *base)
{
    Embedded *store = (Embedded *)base;
    apply_retention(store);
    build_hours(store, NULL);
    make_all_room(store);
    for (bool more = true; more && step_upgrade(store, &more, NULL);)
        continue;
    rollup_files(store, UINT_MAX, NULL);
    make_all_room(store);
}

static void report(const char *trouble, const GError *error)
{
    if (error->code != KILN_ERROR_CONFLICT && error->code != KILN_ERROR_CANCELLED)
        g_warning("%s: %s", trouble, error->message);
}

#define NO_ROLLUPS "cannot build roll-ups, so long ranges are slower"

/* One at a time, so that a backlog of them does not hold up the rest. */
static bool build_a_file(Embedded *store, bool *more)
{
    g_autoptr(GError) old = NULL;
    g_autoptr(GError) error = NULL;
    if (!step_upgrade(store, more, &old))
        report("cannot rewrite a file of format 2, which has no checksums", old);
    if (!rollup_files(store, 1, &error))
        report(NO_ROLLUPS, error);
    return !error && (!old || old->code == KILN_ERROR_CONFLICT);
}

static void *maintain_until_stopped(void *data)
{
    Embedded *store = data;
    bool failing = false, more = false;
    unsigned files_wait = 0;
    thread_lower_priority(thread_handle(), UPKEEP_NICENESS);
    do {
        apply_retention(store);
        g_autoptr(GError) error = NULL;
        if (!build_hours(store, &error) && !failing)
            report(NO_ROLLUPS, error);
        failing = error != NULL;

        more = room_make(store->room);
        files_wait -= files_wait > 0;
        if (!more && !failing && !files_wait && !build_a_file(store, &more))
            files_wait = ROUNDS_AFTER_FAILED_FILE;
    } while (cancel_sleep(store->stopping, more ? 1 : MAINTENANCE_MS));
    return NULL;
}

static void embedded_free(Store *base)
{
    Embedded *store = (Embedded *)base;
    cancel_trigger(store->stopping);
    if (store->maintainer)
        g_thread_join(store->maintainer);
    cancel_free(store->stopping);
    room_free(store->room);
    horizons_free(store->horizons);
    census_free(store->census);
    table_cache_free(store->tables);
    writers_free(store->writers);
    catalog_free(store->catalog);
    g_free(store->counters.write_error);
    g_free(store);
}

static const StoreEngine engine = {
    .reserve = writer_reserve,
    .commit = embedded_commit,
    .import = embedded_import,
    .each_series = embedded_each_series,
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
        .writers = writers_new(catalog, options->retention_size),
        .tables = table_cache_new(),
        .census = census_new(catalog),
        .room = room_new(store),
        .stopping = cancel_new(),
        .least_bytes = catalog_bytes(catalog),
    };
    store->horizons = horizons_load(folder_path(catalog_folder(catalog)), embedded_now(store));
    if (!store->clock)
        store->maintainer = g_thread_new("maintenance", maintain_until_stopped, store);
    return &store->base;
}
