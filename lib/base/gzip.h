/* gzip, on whole buffers and into a sink. */
#pragma once

#include "lib/base/sink.h"

bool gzip_recognize(GBytes *bytes);

/* `level` is zlib's: 1 is the fastest and 9 the smallest. */
GBytes *gzip_compress(const void *data, size_t length, int level);

/* Compresses all that it takes into `out`. Freeing it ends the data. */
typedef struct GzipWriter GzipWriter;
GzipWriter *gzip_writer_new(Sink *out, int level);
SinkTake gzip_writer_take;
void gzip_writer_free(GzipWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GzipWriter, gzip_writer_free)

/* Reads every member, as gunzip does. Stops with KILN_ERROR_LIMIT once past `limit` bytes. */
GBytes *gzip_decompress(GBytes *bytes, size_t limit, GError **error);
