/* Tells a reader how finely the data that it asked for is still kept. */
#pragma once

#include "collector/store/embedded/catalog.h"
#include "collector/store/engine.h"

/* Warns if any of the query's namespaces is thinned within its range. `namespaces` is a set. */
void resolution_warn(Catalog *catalog, const StoreQuery *query, GHashTable *namespaces);
