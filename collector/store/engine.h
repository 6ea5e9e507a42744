/* What an engine implements: the operations of store.h. Queries reach it with their range widened
 * and their cost limit and warnings set. */
#pragma once

#include "collector/store/store.h"

#define MAX_LABEL_SETS 100000 /* of one service's samples in an hour */

typedef struct {
    void (*commit)(Store *store, GPtrArray *windows);
    char *(*import)(Store *store, const GPtrArray *profiles, GError **error);
    GPtrArray *(*series)(Store *store, const StoreQuery *query, GError **error);

    /* One profile for each step that has data, oldest first, on `table`. */
    GPtrArray *(*merge)(Store *store, const StoreQuery *query, int64_t step, StackTable *table,
                        GError **error);
    GPtrArray *(*totals)(Store *store, const StoreQuery *query, const StoreGrouping *grouping,
                         GError **error);

    /* In any order. */
    GArray *(*list)(Store *store, const StoreQuery *query, GError **error);

    /* Adds to the set `found` the values of one label, or all names, of the series' samples. */
    bool (*sample_labels)(Store *store, const StoreQuery *query, const char *name,
                          GHashTable *found, GError **error);
    json_t *(*status)(Store *store);
    void (*write_metrics)(Store *store, GString *out);
    void (*free)(Store *store);
} StoreEngine;

/* The first member of an engine's own struct. */
struct Store {
    const StoreEngine *engine;
    StoreLimits limits;
};

/* Adds a warning to the query's, unless it is there. */
void store_warn(const StoreQuery *query, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* How many steps the query's range holds. */
uint64_t store_step_count(const StoreQuery *query, int64_t step);

/* These check STORE_MAX_POINTS and STORE_MAX_SERIES. */
bool store_check_points(uint64_t steps, uint64_t lines, GError **error);
bool store_check_series(uint64_t count, GError **error);

/* These check `query_bytes`, `merged_samples` and `listed`. */
bool store_check_tables(const StoreLimits *limits, size_t bytes, GError **error);
bool store_check_merged(const StoreLimits *limits, uint64_t samples, GError **error);
bool store_check_listed(const StoreLimits *limits, uint64_t count, GError **error);

/* Fails a query that is past its `max_cost`, and returns false. */
bool store_refuse_cost(const StoreQuery *query, GError **error);

/* `limit` is the age or the size that is kept. */
void store_warn_of_retention(const StoreQuery *query, int64_t horizon, const char *limit);
void store_warn_of_label_sets(const StoreQuery *query, const char *service);

/* Whether to store the window. If its time is out of bounds, this sets its error. */
bool store_admit(StoreWindow *window, int64_t now, int64_t retention);

StoreLine *store_line_new(const char *value, unsigned steps);
GPtrArray *store_line_array_new(void);
