/* Reading whole files, and their times. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Reads a file or a pipe, or standard input for "-". Past `limit` bytes it stops with
 * KILN_ERROR_LIMIT. Errors start with the path. */
GBytes *file_read_limited(const char *path, size_t limit, GError **error);

/* When the file was last changed, in ns since the Unix epoch; 0 if there is no such file. */
int64_t file_modified_at(const char *path);
