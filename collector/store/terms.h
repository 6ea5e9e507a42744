/* What is written to a store, asked of it and answered, and the limits on those. Callers (store.h)
 * and engines (engine.h) share them. */
#pragma once

#include "collector/store/profile_id.h"
#include "collector/store/series.h"
#include "lib/base/error.h"
#include "lib/profile/selector.h"

#define STORE_MAX_SERIES 200000     /* that one read holds at once */
#define STORE_MAX_POINTS 10000000   /* lines times steps in one answer */
#define STORE_MAX_COST 2000000000   /* the default of StoreQuery.max_cost */
#define STORE_ROW_COST 100          /* a stored profile or roll-up; each of its samples costs 1 */
#define STORE_MAX_AHEAD NS_PER_HOUR /* how far in the future a window may start */

/* The longest that an entry of a window may cover. A read looks this far back for those that reach
 * into its range; longer profiles are imported. */
#define STORE_MAX_COVER (10 * NS_PER_MINUTE)

#define DEFAULT_RETENTION (14 * NS_PER_DAY)

typedef struct Store Store;

/* Past one of these, a call fails with KILN_ERROR_LIMIT. */
typedef struct {
    size_t service_bytes;    /* of one service's stack table in an hour, in the embedded store */
    size_t query_bytes;      /* of one query's stack tables */
    uint32_t merged_samples; /* in one merge's answer */
    uint32_t listed;         /* profiles in one list */

    /* No refusal: up to this many profiles with times of their own are weighed one by one. Past it,
     * roll-ups stand in for those in the middle of the range, each as if its profiles were alike.
     */
    uint32_t weighed;

    /* No refusal: in the embedded store, a service with so many stacks in a file gets outlines. */
    uint32_t outlined_stacks;

    uint32_t series; /* in one array; merges and totals of more go in parts */

    size_t new_stack_bytes; /* that one window or file brings to ClickHouse, spelled out */
} StoreLimits;

#define STORE_DEFAULT_LIMITS                                                                       \
    ((StoreLimits){(size_t)512 << 20, (size_t)768 << 20, 30000000, 2000000, 150000, 4096,          \
                   STORE_MAX_SERIES, (size_t)256 << 20})

typedef struct {
    Series *series;
    int64_t active;  /* for how long it was profiled */
    GArray *samples; /* of Sample, in any order; a stack may repeat */

    /* When a push or a scrape ends, to the millisecond; 0 for an agent's entry. It covers `active`
     * before that, from within its window. With no `active`, a sum covers that window and a
     * snapshot is held until the next. */
    int64_t end;
    bool is_new; /* its time is that of its arrival, so it is no repeat of one that equals it */
} StoreEntry;

/* One window of an agent's run, or one push or scrape. */
typedef struct {
    /* A run's windows come in order, and each counts once however often it comes. NULL for a push
     * or a scrape, where an entry that equals a stored one is left out. */
    const char *run_id;
    const char *node;
    int64_t start; /* a multiple of WINDOW_NS */
    StackTable *table;
    GRWLock *table_lock; /* held to read `table`; NULL if nobody adds to it */
    GArray *entries;     /* of StoreEntry; for a snapshot type, each is one snapshot */
    uint32_t windows_dropped_before;
    uint64_t samples_dropped; /* by the agent */
    GHashTable *rejected;     /* how many samples of each namespace were not valid; or NULL */

    /* Why part of the window is not stored, or NULL; set by the caller or by store_commit. */
    GError *omission;

    /* Set by store_commit. KILN_ERROR_UNAVAILABLE may pass; any other error is for good. */
    GError *error;
    bool duplicate; /* an engine that finds duplicates only as it reads leaves this false */

    /* Only during store_commit: of StoreEntry, those that a limit has taken out of `entries`. */
    GArray *refused;
} StoreWindow;

typedef struct {
    /* Matches a series' labels or, for a label that a series lacks, its samples' labels. Matchers
     * of `id` and `timestamp` are ignored: they belong in the fields below. NULL matches all. */
    const Selector *selector;

    /* Widened to whole windows. */
    int64_t from, to;

    /* The present, or 0. A snapshot whose successor is not yet due is held up to the newest. */
    int64_t now;

    /* Whether `to` stands for the present, so that a sum from a clock that is ahead counts whole.
     */
    bool ends_now;

    /* Of char *: only these stored profiles, as far as the rest selects them. NULL for all. */
    const GPtrArray *ids;

    /* For merges, totals and lists: some of what store_series returned, all of one type, in units
     * that convert to each other. */
    const GPtrArray *series;
    const char *unit; /* of the answer; NULL for that of the first series */

    /* Set by store_select, or NULL. With them, `series` are only examples of the types to read. */
    GPtrArray *parts;

    /* Only while a part is read: the set of the keys of its services (see series_service_key), and
     * the time (Span, settled) that all parts cover. */
    GHashTable *services;
    const GArray *covered;

    /* Takes each moment of a pod from its best source alone; see sources.h. */
    bool one_source;
    bool muted_first; /* a muted agent's series is best even where it names little of the code */

    /* Where this query reads part of another's answer: that one's selector, by which sources are
     * chosen. Otherwise NULL. */
    const Selector *whole;

    /* The set of the keys of series that displace other sources but are not counted, or NULL. */
    GHashTable *muted;

    /* Without this, merged samples have no labels, which is faster. */
    bool keep_sample_labels;

    /* The merge is for a view by function, so its frames may lack their lines and offsets. */
    bool by_function;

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
    bool by_namespace;    /* whether each namespace has lines of its own */

    /* Counts only the stacks that pass. Asked once for each stack; NULL for all. */
    bool (*keep)(const StackTable *table, StackId stack, void *data);
    void *keep_data;
} StoreGrouping;

/* Values are in the query's unit. For a snapshot type they are averages over the time that any line
 * covers, so that lines add up. */
typedef struct {
    char *value;     /* of the label; "" where there is none */
    char *namespace; /* NULL unless `by_namespace` */
    unsigned steps;
    double *totals;
    bool *present;      /* whether anything was being profiled in the step */
    GHashTable *series; /* the set of those that it holds, borrowed from a query with no parts */
    int64_t *held;      /* by step: how long any line's snapshots were held. NULL for sums */
    double total;       /* of the whole range */
    double alone;       /* the same, were this the only line */
    int64_t pod_time;
    int64_t covered; /* how long this line's snapshots were held */
    int64_t until;   /* the end of its last profile that is not an agent's, or 0 */

    /* Where a sum's range reaches the present, and some pods have yet to report: the time that
     * others have reached, or else 0. Up to it, those pods are taken to go on as they last did.
     * That amount is in `totals`, and not in `total`. */
    int64_t reported;
    double expected;
} StoreLine;

typedef struct {
    char id[STORE_ID_SIZE]; /* the types of an imported file share one */
    Series *series;         /* borrowed from the query */
    int64_t from, to;
    int64_t total;
} StoredProfile;
