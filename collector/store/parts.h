/* A query of more series than memory should hold is read in parts. All of a pod's series are in one
 * part, and so are all of a service's unless they are too many, so the parts' answers add up. */
#pragma once

#include "collector/store/survey.h"

/* Counts series, to divide them. */
typedef struct PartPlanner PartPlanner;

PartPlanner *part_planner_new(void);
void part_planner_free(PartPlanner *planner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PartPlanner, part_planner_free)

void part_planner_add(PartPlanner *planner, const Series *series);

/* For StoreQuery.parts. Each has up to about `most` series. */
GPtrArray *part_planner_divide(PartPlanner *planner, uint32_t most);

/* `part` is the query with that part's series, which last only for the call. */
typedef bool PartVisit(void *data, const StoreQuery *part, Survey *survey, GError **error);

/* Surveys each part that has series. A query with no parts is its own only one. */
bool parts_survey(Store *store, const StoreQuery *query, int64_t step, PartVisit *visit, void *data,
                  GError **error);
