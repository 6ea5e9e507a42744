/* Usage over time, for `timeline` and `history`: one line of bars for each group. */
#pragma once

#include "cli/source/query.h"

/* --by, --step, --limit */
extern const FlagGroup chart_flags;

/* Adds those flags to `path`, asks the collector, and prints the answer as -o says. `function`,
 * for the heading, may be NULL. */
bool chart_print(Source *source, GString *path, const char *function, GError **error);
