/* What a query runs with: the data, who is asking, and when to give up. */
#pragma once

#include "collector/access/scope.h"
#include "collector/ingest/ingest.h"
#include "collector/query/params.h"

typedef struct {
    Store *store;
    Ingest *ingest;
    const Scope *scope;
    int64_t now;

    /* As in StoreQuery. */
    uint64_t max_cost;
    bool (*abandoned)(void *data);
    void *abandoned_data;
} QueryContext;

/* Answers one kind of question with a new JSON object; docs/reference/api.md lists the
 * parameters. */
typedef json_t *QueryAnswer(const QueryContext *context, Params *params, GError **error);

static inline int64_t window_floor(int64_t time)
{
    return time - time % WINDOW_NS;
}

static inline int64_t window_ceil(int64_t time)
{
    return window_floor(time + WINDOW_NS - 1);
}
