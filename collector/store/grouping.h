/* Which line of a StoreGrouping a series falls on. Each engine must agree with store_totals on it.
 */
#pragma once

#include "collector/store/terms.h"

/* The series' own value of the label, or "". */
const char *grouping_own_value(const StoreGrouping *grouping, const Series *series);

/* NULL unless each namespace has lines of its own. */
const char *grouping_namespace(const StoreGrouping *grouping, const Series *series);

/* Equal for all that is on one line. Free it. */
char *grouping_line_key(const StoreGrouping *grouping, const Series *series, const char *value);

/* Whether the labels of the series' samples pick its lines, should they have the label. */
bool grouping_is_by_sample(const StoreGrouping *grouping, const Series *series);
