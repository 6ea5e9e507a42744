/* YAML as JSON values. */
#pragma once

#include "lib/base/json.h"

/* The first document; JSON null if there is none. Unquoted null, true and false keep their types,
 * and every other scalar is a string. An alias shares its anchor's value, and `<<` merges. */
json_t *yaml_to_json(const char *text, size_t size, GError **error);
