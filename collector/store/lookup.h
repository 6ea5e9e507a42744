/* Visits the series that a query matches, and keeps none of them. */
#pragma once

#include "collector/store/engine.h"

/* Gives each series with a profile that reaches into the range once, in no order. The query is
 * ready for an engine. */
bool lookup_series(Store *store, const StoreQuery *query, SeriesVisit *visit, void *data,
                   GError **error);
