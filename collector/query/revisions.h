/* Finds a workload's current and previous revision from when each ran, as their names (numbers or
 * hashes, reused by a rollback) have no order. */
#pragma once

#include "collector/query/selection.h"

/* Adds the revision that the search asks for to the selector of a selection that has no series
 * yet, and moves its range back to end where that revision did. */
bool revision_narrow(Selection *selection, GError **error);
