/* A label's values, ranked by cost: `top --by LABEL`. */
#pragma once

#include "cli/source/source.h"

/* The collector ranks by any label of profiles or samples; a file is ranked by its samples'. */
bool ranking_print(Source *source, const char *label, GError **error);
