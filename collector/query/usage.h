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
    const StoreLine *line;
    double total; /* over the steps: their sum or, for a snapshot type, their average */
} UsageRow;

typedef struct {
    GArray *rows; /* of UsageRow, heaviest first */
    double total;
    char *rate_unit; /* "cores", "bytes/s", or a snapshot type's base unit */
    bool is_time;
    double factor; /* base units in one of the type's */
    TypeKind kind;
    GPtrArray *lines;
} Usage;

/* Applies the search's filter. Warns if there is nothing. */
Usage *usage_read(Selection *selection, const UsageOptions *options, GError **error);
void usage_free(Usage *usage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Usage, usage_free)

/* In the rate unit: `value` spread over `duration`. */
double usage_rate(const Usage *usage, double value, int64_t duration);

/* How much of [from, to) can have data by `now`, and at least one window. */
int64_t usage_elapsed(int64_t from, int64_t to, int64_t now);

/* An integer where it is one that fits. */
json_t *amount_json(double amount);
