/* Stores an uploaded file. */
#pragma once

#include "collector/store/store.h"

/* Reads a file of any known format, gives its profiles `labels` and source="upload", and returns
 * once they are durable, so it is not for a network thread. A file with no time gets the present.
 * The reply says how to find it: {"id", "query", "from", "to", "labels", "types": [{"name", "unit",
 * "total"}], "warnings"}, with times in RFC 3339. A file that cannot be read stores nothing. `type`
 * may be NULL, or as declared_type_pick takes it. */
json_t *import_file(Store *store, GBytes *file, const char *type, const Labels *labels,
                    GError **error);
