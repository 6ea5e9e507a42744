/* What an engine implements: the operations of store.h. Queries reach it with their range widened
 * and their cost limit and warnings set. */
#pragma once

#include "collector/store/store.h"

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

/* Checks STORE_MAX_POINTS. */
bool store_check_points(uint64_t steps, uint64_t lines, GError **error);

StoreLine *store_line_new(const char *value, unsigned steps);
GPtrArray *store_line_array_new(void);
