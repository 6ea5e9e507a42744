/* Several sources may describe the same work of one pod. Each moment is taken from the first of
 * ebpf, scrape, push and upload that covers it. The agent's comes last for a container where it
 * could name little of the code. A series that has none of the samples asked for, such as those of
 * one span, displaces nothing. */
#pragma once

#include "collector/store/engine.h"

/* One series of a pod. */
typedef struct {
    const Series *series;
    StoredRow *rows; /* with their covers */
    unsigned row_count;
    bool nameless;     /* set by sources_judge_names */
    bool silent;       /* set by sources_judge_samples */
    GArray *displaced; /* of Span, settled: where better sources answer. Set by sources_choose */
} Rival;

/* Whether the series, Rival * each, come from more than one source. */
bool sources_compete(const GPtrArray *pod);

/* Reads some of the rows of each agent's series among the rivals, which the query's rows gave. */
bool sources_judge_names(Store *store, const StoreQuery *query, Detail detail,
                         const GPtrArray *rivals, GError **error);

/* Reads the rows of the rivals whose samples the selector filters. */
bool sources_judge_samples(Store *store, const StoreQuery *query, Detail detail,
                           const GPtrArray *rivals, GError **error);

/* Sorts one pod's series, best first, and warns the query of what it leaves out. */
void sources_choose(GPtrArray *pod, const StoreQuery *query);
