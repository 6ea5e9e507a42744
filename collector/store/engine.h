/* What an engine implements. It finds rows and adds them up, and knows nothing of how a profile is
 * spread over time: see survey.h. Queries reach it with their range widened and their cost limit
 * and warnings set. A read that fails with KILN_ERROR_CONFLICT is made again from its start. */
#pragma once

#include "collector/store/spans.h"
#include "collector/store/terms.h"

/* Every range is cut to these times, far enough from the ends of int64 for sums and differences. */
#define STORE_EARLIEST INT64_C(0)
#define STORE_LATEST (INT64_C(9000000000) * NS_PER_SECOND)

#define MAX_LABEL_SETS 100000 /* of one service's samples in an hour */

/* Which rows answer a read: the coarsest that start in its range, within these limits. */
typedef struct {
    int64_t step;          /* no roll-up straddles two steps; 0 is one step */
    int64_t rollups_until; /* nor does one end after this */
    int64_t reach;         /* profiles that start up to this long before the range answer too */
    bool imports;          /* as do imported ones that overlap the range or that time */
} Detail;

/* A stored profile, or the roll-up of some of one series. */
typedef struct {
    uint64_t key;   /* by which the engine knows it again */
    uint64_t id[2]; /* for format_id */
    uint32_t place; /* of its series among the query's */

    /* Its profiles start in [start, start + span). An import has no span, and starts at `start`. */
    int64_t start, span;
    int64_t end; /* of the last; 0 where the store did not keep that */
    int64_t count, active;
    double total;
    int64_t exact_total; /* of a stored profile */

    /* Empty, unless the row is thinned: its profiles are kept only as this sum, and it answers
     * whatever the detail. Then this is from the start of the first to the end of the last. */
    Span thinned;

    /* Not the engine's to set. */
    Span cover;
    unsigned first_part, parts;
    double weight;
    bool replaced;
} StoredRow;

static inline bool row_has_duration(const StoredRow *row)
{
    return row->span ? row->active : row->end > row->start;
}

/* Some of the rows that a read of the same query gave. */
typedef struct {
    Detail detail;
    const GPtrArray *rows; /* of StoredRow */
} RowSet;

/* As a cell, says only that the series is on its line. */
#define NO_STEP UINT32_MAX

typedef struct {
    /* `cell` is the number of a step, or the index of a row in the set. `label` is the samples'
     * value of `group_by`, or NULL where the series' own decides. A cell may come several times. */
    void (*add)(void *data, uint32_t place, uint32_t cell, const char *label, double sum);

    /* How long a series was active; only by steps. */
    void (*ran)(void *data, uint32_t place, int64_t active);
    void *data;
} TotalsSink;

typedef struct {
    StackTable *table; /* that the ids are to be on */
    bool apart;        /* whether rows must come one by one, with their index in the set */

    /* `value` is times the row's weight. */
    void (*add)(void *data, uint32_t row, StackId stack, LabelSetId labels, long double value);
    void *data;
} SampleSink;

/* The profiles of one file. */
typedef struct {
    const GPtrArray *profiles;
    uint64_t fingerprint;
    bool is_trial; /* only asks whether it would be refused */

    /* Set by the engine. */
    char id[STORE_ID_SIZE];
    int64_t earlier_from; /* if it had the file already: when its earliest profile starts there */
} Import;

/* Asks for the keys of the series of yesterday and today, and of all that were pushed or uploaded.
 * An engine may give more. Each comes with its last day before today, and then with a later one. */
typedef struct {
    const char *namespace; /* if not NULL, only its series of those two days are wanted */
    int64_t today;         /* counted from 1970 */
    void (*visit)(void *data, const char *key, int64_t day);
    void *data;
} SeriesWalk;

/* Borrows the series. Failing ends the read. */
typedef bool SeriesVisit(void *data, Series *series, GError **error);

typedef struct {
    /* Gets, once, each series with a row that starts in the range or an import that overlaps it. */
    SeriesVisit *visit;
    void *data;

    /* Gets the others, but for agents', that have such a row up to `reach` before the range. */
    int64_t reach;
    GPtrArray *earlier;
} SeriesSink;

typedef struct Quota Quota;

typedef struct {
    bool is_shared; /* whether other collectors write to the store */

    /* Asks for the memory that writing these samples takes. */
    bool (*reserve)(const StackTable *table, const GArray *samples, GError **error);
    void (*commit)(Store *store, GPtrArray *windows);
    bool (*import)(Store *store, Import *import, GError **error);

    /* False if the store did not answer. An upload's day is that of its arrival. */
    bool (*each_series)(Store *store, SeriesWalk walk);

    bool (*series)(Store *store, const StoreQuery *query, SeriesSink sink, GError **error);

    /* Adds up the windows that start in each step, and no imports. One profile for each step that
     * has any, oldest first, on `table`. A step gets its even share of a thinned row of a series
     * that is windowed. */
    GPtrArray *(*merge)(Store *store, const StoreQuery *query, int64_t step, StackTable *table,
                        GError **error);

    /* Of those same windows by step or, given a set, of each of its rows. */
    bool (*totals)(Store *store, const StoreQuery *query, const StoreGrouping *grouping,
                   const RowSet *set, TotalsSink sink, GError **error);

    /* Of StoredRow, in any order. The series may be of any types. */
    GArray *(*rows)(Store *store, const StoreQuery *query, Detail detail, GError **error);
    bool (*samples)(Store *store, const StoreQuery *query, RowSet set, SampleSink sink,
                    GError **error);

    /* Of a row that is no roll-up, into STORE_ID_SIZE bytes. */
    void (*format_id)(const StoredRow *row, char *text);

    /* Warns of what agents dropped on the nodes of the query's series, and of thinning. */
    bool (*warn_of_losses)(Store *store, const StoreQuery *query, GError **error);

    /* Adds to the set `found` the values of one label, or all names, of the series' samples. */
    bool (*sample_labels)(Store *store, const StoreQuery *query, int64_t reach, const char *name,
                          GHashTable *found, GError **error);
    json_t *(*status)(Store *store);
    void (*write_metrics)(Store *store, GString *out);
    void (*free)(Store *store);
} StoreEngine;

/* The first member of an engine's own struct. */
struct Store {
    const StoreEngine *engine;
    StoreLimits limits;
    int thinnings; /* atomic; rises before and after rows give way to thinned ones */
    Quota *quota;  /* NULL until store_limit_series */
};

/* Adds a warning to the query's, unless it is there. */
void store_warn(const StoreQuery *query, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* How many steps the query's range holds. */
uint64_t store_step_count(const StoreQuery *query, int64_t step);

/* Whether the query may match any series of this service. */
bool store_wants_service(const StoreQuery *query, const char *namespace, const char *name);

/* Checks STORE_MAX_POINTS. */
bool store_check_points(uint64_t steps, uint64_t lines, GError **error);

/* Fails a read that is past the limit `series`, and returns false. */
bool store_refuse_series(const Store *store, GError **error);

/* These check `query_bytes`, `merged_samples` and `listed`. */
bool store_check_tables(const StoreLimits *limits, size_t bytes, GError **error);
bool store_check_merged(const StoreLimits *limits, uint64_t samples, GError **error);
bool store_check_listed(const StoreLimits *limits, uint64_t count, GError **error);

/* Fails a query that is past its `max_cost`, and returns false. */
bool store_refuse_cost(const StoreQuery *query, GError **error);

/* `limit` is the age or the size that is kept. */
void store_warn_of_retention(const StoreQuery *query, int64_t horizon, const char *limit);
void store_warn_of_label_sets(const StoreQuery *query, const char *service);

/* The windows to store. Those whose time is out of bounds get their error. */
GPtrArray *store_admit(const GPtrArray *windows, int64_t now, int64_t retention);

/* The detail of `merge`, and of `totals` by step. */
static inline Detail detail_by_step(int64_t step)
{
    return (Detail){step, INT64_MAX};
}

/* A query as an engine wants it. */
typedef struct {
    StoreQuery query;
    GPtrArray *own_warnings;
} StoreRequest;

StoreRequest store_request(const StoreQuery *query);
void store_request_clear(StoreRequest *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StoreRequest, store_request_clear)

/* Calls `attempt` again for as long as it fails with KILN_ERROR_CONFLICT. */
void *store_retry(void *(*attempt)(void *data, GError **error), void *data, GError **error);
