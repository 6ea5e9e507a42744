/* The embedded store's parts, and the operations that its files implement. */
#pragma once

#include "collector/store/counters.h"
#include "collector/store/embedded/census.h"
#include "collector/store/embedded/horizons.h"
#include "collector/store/embedded/options.h"
#include "collector/store/embedded/table_cache.h"
#include "collector/store/embedded/writers.h"
#include "collector/store/engine.h"
#include "collector/store/store.h"
#include "lib/base/cancel.h"

typedef struct {
    Store base;
    int64_t retention;
    uint64_t retention_size;
    const int64_t *clock;

    Catalog *catalog;
    Writers *writers;
    TableCache *tables;
    Census *census;
    Horizons *horizons;
    struct Room *room;

    int backing_up; /* atomic */

    GThread *maintainer;
    Cancel *stopping;

    GMutex counters_lock;
    StoreCounters counters;
    uint64_t least_bytes; /* since it was opened */
    uint64_t thinning_steps, over_share;
} Embedded;

static inline int64_t embedded_now(const Embedded *store)
{
    return store->clock ? *store->clock : time_now();
}

/* The time before which every namespace's data may have been deleted, for its age or for room. */
static inline int64_t embedded_horizon(const Embedded *store)
{
    int64_t by_size = horizons_of_all(store->horizons);
    int64_t by_age = (embedded_now(store) - store->retention) / NS_PER_HOUR * NS_PER_HOUR;
    return MAX(by_size, by_age);
}

static inline void embedded_count(Embedded *store, uint64_t *counter, uint64_t more)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->counters_lock);
    *counter += more;
}

/* The size on disk. */
static inline uint64_t embedded_measure(Embedded *store)
{
    uint64_t bytes = catalog_measure(store->catalog);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->counters_lock);
    store->least_bytes = MIN(store->least_bytes, bytes);
    return store->counters.bytes = bytes;
}

static inline void embedded_note_write(Embedded *store, GError *error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->counters_lock);
    store_counters_note_write(&store->counters, error);
}

void embedded_commit(Store *store, GPtrArray *windows);
bool embedded_import(Store *store, Import *import, GError **error);
bool embedded_each_series(Store *store, SeriesWalk walk);
bool embedded_series(Store *store, const StoreQuery *query, SeriesSink sink, GError **error);
GPtrArray *embedded_merge(Store *store, const StoreQuery *query, int64_t step, StackTable *table,
                          GError **error);
bool embedded_totals(Store *store, const StoreQuery *query, const StoreGrouping *grouping,
                     const RowSet *set, TotalsSink sink, GError **error);
GArray *embedded_rows(Store *store, const StoreQuery *query, Detail detail, GError **error);
bool embedded_samples(Store *store, const StoreQuery *query, RowSet set, SampleSink sink,
                      GError **error);
void embedded_format_id(const StoredRow *row, char *text);
bool embedded_warn_of_losses(Store *store, const StoreQuery *query, GError **error);
bool embedded_sample_labels(Store *store, const StoreQuery *query, int64_t reach, const char *name,
                            GHashTable *found, GError **error);
json_t *embedded_status(Store *store);
void embedded_write_metrics(Store *store, GString *out);
