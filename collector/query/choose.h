/* The steps that narrow a selection from every matching series to what is merged. */
#pragma once

#include "collector/query/selection.h"

/* Keeps the type that was asked for, or else the most useful one, and picks the finest of its
 * units. */
void choose_type(Selection *selection);

/* Applies what takes a list of the stored profiles: `heaviest`, `max_profiles` and matchers on
 * `id`. It also narrows the range to the profiles that ids name. */
bool choose_profiles(Selection *selection, GError **error);
