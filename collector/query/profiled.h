/* When the lines of a ranking were being profiled, to the step of a timeline. */
#pragma once

#include "collector/query/usage.h"

typedef struct Profiled Profiled;

/* Borrows the usage, which is grouped by `label` and has one step. */
Profiled *profiled_read(const Usage *usage, const char *label, GError **error);
void profiled_free(Profiled *profiled);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profiled, profiled_free)

/* How much of the line's elapsed time is in steps in which none of its pods was profiled. It may be
 * 0 for one pod, whose own time says more. */
int64_t profiled_gaps(const Profiled *profiled, const StoreLine *line);
