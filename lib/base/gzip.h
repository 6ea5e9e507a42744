/* gzip, on whole buffers. */
#pragma once

#include <glib.h>
#include <stdbool.h>

bool gzip_recognize(GBytes *bytes);

/* `level` is zlib's: 1 is the fastest and 9 the smallest. */
GBytes *gzip_compress(const void *data, size_t length, int level);

/* Reads every member, as gunzip does. Stops with KILN_ERROR_LIMIT once past `limit` bytes. */
GBytes *gzip_decompress(GBytes *bytes, size_t limit, GError **error);
