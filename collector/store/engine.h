/* What an engine implements: the operations of store.h. Queries reach it with their range widened
 * and their cost limit and warnings set. */
#pragma once

#include "collector/store/store.h"

#define MAX_QUERY_TABLE_BYTES ((size_t)768 << 20) /* of one query's stack tables */
#define MAX_MERGED_SAMPLES 30000000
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
};

/* Adds a warning to the query's, unless it is there. */
void store_warn(const StoreQuery *query, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* How many steps the query's range holds. */
uint64_t store_step_count(const StoreQuery *query, int64_t step);

/* These check STORE_MAX_POINTS, STORE_MAX_SERIES and STORE_MAX_LISTED. */
bool store_check_points(uint64_t steps, uint64_t lines, GError **error);
bool store_check_series(uint64_t count, GError **error);
bool store_check_listed(uint64_t count, GError **error);

/* These fail a query that is past its `max_cost` or MAX_QUERY_TABLE_BYTES, and return false. */
bool store_refuse_cost(const StoreQuery *query, GError **error);
bool store_refuse_tables(GError **error);

/* `limit` is the age or the size that is kept. */
void store_warn_of_retention(const StoreQuery *query, int64_t horizon, const char *limit);
void store_warn_of_label_sets(const StoreQuery *query, const char *service);

/* Whether to store the window. If its time is out of bounds, this sets its error. */
bool store_admit(StoreWindow *window, int64_t now, int64_t retention);

StoreLine *store_line_new(const char *value, unsigned steps);
GPtrArray *store_line_array_new(void);
