/* Writes the file that --out names. "-" is standard output. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Whether the file could be written. Ask before work that would be lost otherwise. */
bool out_file_check(const char *path, GError **error);

/* Replaces the file in one step, so that a failure leaves an existing one as it was. It keeps the
 * file's permissions, follows a symbolic link, and writes straight into a pipe or a device. */
bool out_file_write(const char *path, const void *data, size_t size, GError **error);
