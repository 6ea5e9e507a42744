/* Where profiles are kept, filtered and summed: one interface, whatever the engine.
 *
 * A read has two steps. store_series finds the series that a selector matches; the caller keeps
 * those of one type and source, puts them in the query, and asks for a merge, totals or a list.
 * Every call may wait for a disk, and any thread may make one at any time. */
#pragma once

#include "collector/store/series.h"
#include "lib/base/error.h"
#include "lib/profile/selector.h"

#define STORE_ID_SIZE 32
#define STORE_MAX_SERIES 200000     /* that one selector matches */
#define STORE_MAX_POINTS 10000000   /* lines times steps in one answer */
#define STORE_MAX_COST 2000000000   /* the default of StoreQuery.max_cost */
#define STORE_ROW_COST 100          /* a stored profile or roll-up; each of its samples costs 1 */
#define STORE_MAX_AHEAD NS_PER_HOUR /* how far in the future a window may start */

#define DEFAULT_RETENTION (14 * NS_PER_DAY)

typedef struct Store Store;

/* Past one of these, a call fails with KILN_ERROR_LIMIT. */
typedef struct {
    size_t service_bytes;    /* of one service's stack table in an hour, in the embedded store */
    size_t query_bytes;      /* of one query's stack tables */
    uint32_t merged_samples; /* in one merge's answer */
    uint32_t listed;         /* profiles in one list */
} StoreLimits;

#define STORE_DEFAULT_LIMITS                                                                       \
    ((StoreLimits){(size_t)512 << 20, (size_t)768 << 20, 30000000, 2000000})

typedef struct {
    Series *series;
    int64_t active;  /* for how long it was profiled */
    GArray *samples; /* of Sample, in any order; a stack may repeat */
} StoreEntry;

/* One window of an agent's run, or one push or scrape. */
typedef struct {
    /* A run's windows come in order, and each counts once however often it comes. NULL for a push
     * or a scrape, which always counts. */
    const char *run_id;
    const char *node;
    int64_t start; /* a multiple of WINDOW_NS */
    StackTable *table;
    GRWLock *table_lock; /* held to read `table`; NULL if nobody adds to it */
    GArray *entries;     /* of StoreEntry; for a snapshot type, each is one snapshot */
    uint32_t windows_dropped_before;
    uint64_t samples_dropped;

    /* Why part of a run's window is not stored, or NULL; set by the caller or by store_commit. */
    GError *omission;

    /* Set by store_commit. KILN_ERROR_UNAVAILABLE may pass; any other error is for good. */
    GError *error;
    bool duplicate; /* an engine that finds duplicates only as it reads leaves this false */
} StoreWindow;

typedef struct {
    /* Matches a series' labels or, for a label that a series lacks, its samples' labels. Matchers
     * of `id` and `timestamp` are ignored: they belong in the fields below. NULL matches all. */
    const Selector *selector;

    /* Selects the profiles that start in [from, to), widened to whole windows. */
    int64_t from, to;

    /* Of char *: only these stored profiles, as far as the rest selects them. NULL for all. */
    const GPtrArray *ids;

    /* For merges, totals and lists: some of what store_series returned, all of one type. */
    const GPtrArray *series;

    /* Without this, merged samples have no labels, which is faster. */
    bool keep_sample_labels;

    uint64_t max_cost;             /* 0 for STORE_MAX_COST; past it, KILN_ERROR_LIMIT */
    bool (*abandoned)(void *data); /* asked every few milliseconds; KILN_ERROR_CANCELLED */
    void *abandoned_data;

    /* Of char *, or NULL. Each read adds, once, what its reader should know: dropped windows,
     * data past retention, a partition that was set aside. */
    GPtrArray *warnings;
} StoreQuery;

/* How store_totals divides what a query selects. */
typedef struct {
    /* A multiple of WINDOW_NS, or 0 for one step. Steps count from the widened `from`. They are
     * cheapest when both fall on whole minutes, ten minutes, hours or days. */
    int64_t step;
    const char *group_by; /* a label of series or samples; NULL for one line */

    /* Counts only the stacks that pass. Asked once for each stack; NULL for all. */
    bool (*keep)(const StackTable *table, StackId stack, void *data);
    void *keep_data;
} StoreGrouping;

typedef struct {
    char *value; /* of the label; "" where there is none */
    unsigned steps;
    double *totals; /* in the type's unit; for snapshots, the step's average */
    bool *present;  /* whether anything was being profiled in the step */
    int64_t pod_time;
} StoreLine;

typedef struct {
    char id[STORE_ID_SIZE]; /* the types of an imported file share one */
    Series *series;         /* borrowed from the query */
    int64_t from, to;
    int64_t total;
} StoredProfile;

/* Returns once each of the windows (StoreWindow *) is durable or has its error. After an error
 * that may pass, the caller must hold back the run's later windows until that one is stored. */
void store_commit(Store *store, GPtrArray *windows);

/* Stores the profiles of one file, on one table, each with its labels and a `from`, and returns
 * their id. They last a full retention period from now, whatever their time. */
char *store_import(Store *store, const GPtrArray *profiles, GError **error);

/* Whether a query's range can hold this time: 1970 to 2255. */
bool store_holds_time(int64_t time);

/* The series that have a profile in the query, even one without samples, sorted by key. */
GPtrArray *store_series(Store *store, const StoreQuery *query, GError **error);

/* Sums are added up. Snapshots are averaged for each series, then added (see lifetimes.h). The
 * profile has its own table, the range that it covers, its pod time and the warnings, and it fits
 * (see profile_fit). The query has at least one series. */
Profile *store_merge(Store *store, const StoreQuery *query, GError **error);

/* A merge for each window that has a profile, oldest first, all on one new table. */
GPtrArray *store_windows(Store *store, const StoreQuery *query, GError **error);

/* Of StoreLine *, sorted by value. */
GPtrArray *store_totals(Store *store, const StoreQuery *query, const StoreGrouping *grouping,
                        GError **error);

/* Of StoredProfile: the newest `limit` (0 for all), newest first. Idle windows are left out. */
GArray *store_list(Store *store, const StoreQuery *query, unsigned limit, GError **error);

/* The sorted values of a label of the matching series or their samples; for NULL, the names. */
GPtrArray *store_labels(Store *store, const StoreQuery *query, const char *name, GError **error);

/* {"engine", "bytes", "retention", "oldest", "write_error", "set_aside", "labels", ...}, as
 * docs/storage.md lists. */
json_t *store_status(Store *store);

/* Does not wait for a disk. */
void store_write_metrics(Store *store, GString *out);

/* They start as STORE_DEFAULT_LIMITS, and may be changed while no call is running. */
StoreLimits *store_limits(Store *store);

/* No call may be running. */
void store_free(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_free)
