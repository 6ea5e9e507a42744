/* Nothing says that a process has ended, so its last profile looks like any other. But where a new
 * one of its service begins just then, it is taken to have been replaced. Each replaces one. */
#pragma once

#include "collector/store/engine.h"

/* The rows are sorted and have their covers. Sets `replaced` on the last row of each such series,
 * and ends its cover there if it states no duration. */
void handovers_find(GArray *rows, const GPtrArray *series);
