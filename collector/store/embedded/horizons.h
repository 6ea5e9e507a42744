/* Up to when the size limit has deleted each namespace's data. It serves only warnings, so a full
 * disk that keeps it from being saved does no harm. Any thread may call. */
#pragma once

#include "collector/store/engine.h"

#define HORIZONS_FILE "deleted"

typedef struct Horizons Horizons;

Horizons *horizons_load(const char *folder, int64_t now);
void horizons_free(Horizons *horizons);

/* A `namespace` of NULL stands for all. Horizons before `forget_before` are dropped. */
void horizons_raise(Horizons *horizons, const char *namespace, int64_t time, int64_t forget_before);

/* Saves them, unless the file has them all. */
void horizons_save(Horizons *horizons);

/* The sealed text of the file. */
GString *horizons_text(Horizons *horizons);

/* The horizon that all namespaces share, or 0. */
int64_t horizons_of_all(Horizons *horizons);

/* Warns of those after `since` that the query reaches back past, but for the shared one. `limit`
 * is the size limit, in words. */
void horizons_warn(Horizons *horizons, const StoreQuery *query, int64_t since, const char *limit);
