/* How a caller wants a profile shown. Queries, diffs and subscriptions share these parameters. */
#pragma once

#include "collector/query/params.h"
#include "lib/base/sink.h"
#include "lib/profile/call_tree.h"

/* In the order of VIEW_FORMAT_NAMES. */
typedef enum {
    VIEW_FLAMEGRAPH,
    VIEW_TOP,
    VIEW_TREE,
    VIEW_FORMAT_COUNT,
} ViewFormat;

#define VIEW_FORMAT_NAMES "flamegraph", "top", "tree"

typedef struct {
    ViewFormat format;
    TreeOptions tree; /* borrows `function` */
    unsigned limit;
    bool sort_by_total;
} View;

Granularity view_read_by(Params *params);

/* by, shape, function, max_nodes and focus. */
TreeOptions view_read_tree(Params *params);

/* Those, limit and sort. */
View view_read(Params *params, ViewFormat format);

/* The same text for equal views. */
char *view_key(const View *view);

/* One object: the members of `summary`, and then the view's. It takes the profile, and frees it
 * before it writes. */
void view_write(Sink *sink, const View *view, const json_t *summary, Profile *profile);
