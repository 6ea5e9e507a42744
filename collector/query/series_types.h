/* The types among a set of series. Those that differ only in units that convert count as one. */
#pragma once

#include "collector/store/series.h"

bool type_converts_to(ProfileType type, ProfileType other);

/* What one of the unit is worth in its base unit. */
double unit_worth(const char *unit);

/* For each type, by name, a series in the finest of its units. */
GPtrArray *series_types(const GPtrArray *series);
