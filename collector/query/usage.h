/* How much each value of a label used, in each step of time: what timelines, histories and
 * rankings are made from. */
#pragma once

#include "collector/query/selection.h"

typedef struct {
    int64_t step;         /* 0 for one step */
    const char *group_by; /* NULL for one line */
    const char *function; /* counts only the stacks that hold it; NULL for all */
    bool self;            /* and only where it is the leaf */
} UsageOptions;

typedef struct {
    const Selection *selection;
    GPtrArray *lines; /* of StoreLine, heaviest first */
    double total;
    char *rate_unit; /* "cores", "bytes/s", or a snapshot type's base unit */
} Usage;

/* Borrows the selection, and applies the search's filter. Warns if there is nothing. */
Usage *usage_read(Selection *selection, const UsageOptions *options, GError **error);
void usage_free(Usage *usage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Usage, usage_free)

/* The store's form of the steps and the label, for all stacks. */
StoreGrouping usage_grouping(const UsageOptions *options);

/* How much of [from, to) can have data yet. */
int64_t usage_elapsed(const Selection *selection, int64_t from, int64_t to, const StoreLine *line);

/* The time after which the line's profiles have yet to arrive. */
int64_t usage_known_until(const Selection *selection, const StoreLine *line);

/* Sets the line's "value" and any "namespace", and returns the object. */
json_t *usage_name_line(const StoreLine *line, json_t *object);

/* An integer where it is one that fits. */
json_t *amount_json(double amount);
