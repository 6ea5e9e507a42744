/* The ClickHouse store's parts, and the operations that its files implement. */
#pragma once

#include <stdatomic.h>

#include "collector/store/clickhouse/schema.h"
#include "collector/store/clickhouse/sql.h"
#include "collector/store/counters.h"
#include "collector/store/engine.h"

typedef struct Inserter Inserter;
typedef struct Dictionaries Dictionaries;
typedef struct Rollups Rollups;

typedef struct {
    Store base;
    ClickHouseOptions options;
    Connection *connection;
    int prepared; /* whether the schema was found in order since the last failed write or check */
    int preparations;          /* before each, ClickHouse may have lost what it was sent */
    atomic_uint_fast64_t made; /* FACT_MADE, as the last one found it */

    _Atomic int64_t replicas_level_at; /* they have all that was written before this time */

    Inserter *inserter, *quick_inserter;
    Dictionaries *dictionaries;
    Rollups *rollups;

    uint64_t id; /* among the collectors that share the upkeep */
    GThread *maintainer;
    Cancel *stopping;

    GMutex counters_lock;
    StoreCounters counters;
} ClickHouse;

static inline int64_t clickhouse_now(const ClickHouse *store)
{
    return store->options.clock ? *store->options.clock : time_now();
}

/* Reads leave out what is older than this, though its day may not be dropped yet. */
static inline int64_t clickhouse_horizon(const ClickHouse *store)
{
    return MAX(clickhouse_now(store) - store->options.retention, 0) / NS_PER_HOUR * NS_PER_HOUR;
}

static inline void clickhouse_count(ClickHouse *store, uint64_t *counter, uint64_t more)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->counters_lock);
    *counter += more;
}

static inline uint64_t random_id(void)
{
    return (uint64_t)g_random_int() << 32 | g_random_int();
}

/* Call before any statement: the schema may not have been made yet. */
bool clickhouse_prepare(ClickHouse *store, GError **error);

/* Keeps a write's outcome for status, and makes its error one that may pass. */
void clickhouse_note_write(ClickHouse *store, GError *error);

/* Measures the tables, for status and metrics. */
bool clickhouse_measure(ClickHouse *store, GError **error);

/* A stored profile's id is the number of its window, or this, and then its `run`. One that moved
 * from an embedded store keeps its id there, as its `version`. */
#define UPLOAD_WINDOW UINT32_MAX

/* `id` holds a row's `run` and `version`. */
void clickhouse_format_id(const StoredRow *row, char *text);

uint64_t run_hash(const char *run_id);

/* The `run` of a moved profile that has no fingerprint. */
uint64_t run_of_moved(ProfileId id);

/* A fact under this and a run's hash holds the start of the run's last window that moved. */
#define FACT_MOVED_RUN "migrated run "

/* With a profile_id_number: the `run` of a file that ClickHouse had been given before it moved. */
#define FACT_MOVED_FILE "migrated file "

/* Sets the import's `id` and `earlier_from` if the store has its fingerprint. */
bool clickhouse_find_import(ClickHouse *store, Import *import, GError **error);

void clickhouse_commit(Store *store, GPtrArray *windows);
bool clickhouse_import(Store *store, Import *import, GError **error);
bool clickhouse_each_series(Store *store, SeriesWalk walk);
bool clickhouse_series(Store *store, const StoreQuery *query, SeriesSink sink, GError **error);
GPtrArray *clickhouse_merge(Store *store, const StoreQuery *query, int64_t step, StackTable *table,
                            GError **error);
bool clickhouse_totals(Store *store, const StoreQuery *query, const StoreGrouping *grouping,
                       const RowSet *set, TotalsSink sink, GError **error);
GArray *clickhouse_rows(Store *store, const StoreQuery *query, Detail detail, GError **error);
bool clickhouse_samples(Store *store, const StoreQuery *query, RowSet set, SampleSink sink,
                        GError **error);
bool clickhouse_warn_of_losses(Store *store, const StoreQuery *query, GError **error);
bool clickhouse_sample_labels(Store *store, const StoreQuery *query, int64_t reach,
                              const char *name, GHashTable *found, GError **error);
json_t *clickhouse_status(Store *store);
void clickhouse_write_metrics(Store *store, GString *out);
