/* Asks the collector for a table. */
#pragma once

#include "cli/source/query.h"

/* The JSON answer to `path`, with its warnings shown. If the array `rows` in it is empty, that is
 * an error which says why. */
json_t *query_rows(Source *source, const GString *path, const char *rows, GError **error);
