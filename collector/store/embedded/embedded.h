/* The store that needs nothing but a folder: hourly SQLite files (docs/internals/storage.md). */
#pragma once

#include "collector/store/embedded/options.h"
#include "collector/store/store.h"

Store *embedded_store_open(const EmbeddedOptions *options, GError **error);

/* Applies retention, makes room and builds every roll-up that is due. */
void embedded_store_maintain(Store *store);
