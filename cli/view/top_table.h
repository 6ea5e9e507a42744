/* The table of the heaviest functions. */
#pragma once

#include "cli/view/view.h"
#include "lib/profile/top.h"

/* The first `limit` rows, or all for 0. */
Table *top_table_new(const Top *top, const char *unit, unsigned limit);
Table *top_table_new_csv(const Top *top, const char *unit, unsigned limit);

/* Prints the top as -o and --limit say. `types` names the source's types; only JSON needs it. */
void top_table_output(const Args *args, const Profile *profile, const Top *top, const char *subject,
                      json_t *types);
