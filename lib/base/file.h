/* Reading whole files. */
#pragma once

#include <glib.h>

/* Reads a file or a pipe, or standard input for "-". Past `limit` bytes it stops with
 * KILN_ERROR_LIMIT. Errors start with the path. */
GBytes *file_read_limited(const char *path, size_t limit, GError **error);
