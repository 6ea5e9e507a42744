/* Counts each label's values among the last day's series, to show which one makes them many. */
#pragma once

#include "collector/store/embedded/catalog.h"

/* Counting stops at this many values over all labels. */
#define MAX_CENSUS_VALUES 1000000

typedef struct Census Census;

Census *census_new(Catalog *catalog);
void census_free(Census *census);

/* [{"name", "values"}] for the `limit` labels with the most values, most first. It reads only the
 * series that are new since the last call. */
json_t *census_report(Census *census, int64_t now, unsigned limit);
