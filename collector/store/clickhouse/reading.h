/* One read of the store: the conditions that pick its rows, and the queries that it sends. The
 * first error sticks: later queries send nothing and answer NULL, until reading_end reports it. */
#pragma once

#include "collector/store/clickhouse/content.h"
#include "collector/store/clickhouse/state.h"

/* A row for each of a profile's samples. */
#define EACH_SAMPLE "ARRAY JOIN stacks AS stack, label_sets AS label_set, amounts AS amount"

typedef struct {
    ClickHouse *store;
    const StoreQuery *query;
    Detail detail;
    int64_t from;    /* the query's less its reach, or the start of what is retained */
    GPtrArray *held; /* of text that lasts as long as the read */
    uint64_t cost;
    uintptr_t checked_at; /* where reading_next last looked at the memory */
    GError *error;

    /* Set by reading_choose. A place is a series' index in `series`. */
    const GPtrArray *series;
    GArray *series_hashes, *service_hashes, *cohort_hashes; /* by place */
    GArray *services;                                       /* distinct, and sorted */
    GHashTable *places;                                     /* by hash, + 1 */

    /* Set by reading_plan. The conditions are for PREWHERE on `profiles`. */
    const char *rows;  /* those that hold each series' counts and totals */
    const char *step;  /* the number of a row's step */
    GArray *stretches; /* of time, each with its tier */
} Reading;

/* Adds warnings about the range to the query. */
Reading reading_begin(Store *store, const StoreQuery *query, Detail detail);
bool reading_end(Reading *reading, GError **error);

/* Takes the text, and keeps it until the end. */
const char *reading_hold(Reading *reading, char *text);
const char *reading_format(Reading *reading, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* `columns` is as for rows_new. */
Rows *reading_select(Reading *reading, const char *columns, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Whether there is another row, and no error. For loops that keep something of each row: it fails
 * the read once memory is short. */
bool reading_next(Reading *reading, const Rows *rows);

/* A condition on `names`: those of this kind that the services have in the range. NULL is all. */
const char *reading_names(Reading *reading, NameKind kind, const GArray *services);

/* Borrows at least one series to read. */
void reading_choose(Reading *reading, const GPtrArray *series);

/* Picks the coarsest rows that its detail allows. */
void reading_plan(Reading *reading);

/* After that, the condition for the rows that hold the samples, of which a roll-up's `series` is a
 * cohort. Unless `by_cohort`, each row is one series'. Fails a read that would be too costly. */
const char *reading_plan_samples(Reading *reading, bool by_cohort);

/* Counts what is about to be read, and fails a read that is past its cost. */
void reading_charge(Reading *reading, uint64_t rows, uint64_t samples);

/* The place of the series with this hash. Any other hash fails the read, and gives 0. */
uint32_t reading_place(Reading *reading, uint64_t hash);

/* Returns a number from an answer if it is below `count`. Any other fails the read, and gives 0. */
uint64_t reading_index(Reading *reading, uint64_t number, uint64_t count);

/* When a series was profiled in a step. */
typedef struct {
    uint32_t place, step;
    int64_t from, to, active;
} Presence;

/* Of Presence. */
GArray *reading_survey(Reading *reading, bool by_step);

/* Reads two columns: a sum of Int64, which wraps, and the same sum of Float64, which tells how
 * often it did. */
__int128 rows_wide_sum(Rows *rows);
