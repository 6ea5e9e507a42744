#include "lib/base/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include "lib/base/error.h"
#include "lib/base/reserve.h"

#define GZIP_WINDOW (16 + MAX_WBITS)
#define MAX_STEP_BYTES ((size_t)4 << 20)

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(z_stream, inflateEnd)

static bool has_magic(const guint8 *data, size_t length)
{
    return length >= 2 && data[0] == 0x1f && data[1] == 0x8b;
}

bool gzip_recognize(GBytes *bytes)
{
    return has_magic(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

struct GzipWriter {
    z_stream stream;
    Sink *out;
};

GzipWriter *gzip_writer_new(Sink *out, int level)
{
    GzipWriter *writer = g_new0(GzipWriter, 1);
    writer->out = out;
    if (deflateInit2(&writer->stream, level, Z_DEFLATED, GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY) !=
        Z_OK)
        g_error("cannot start zlib");
    return writer;
}

static bool deflate_all(GzipWriter *writer, const char *bytes, size_t length, int flush)
{
    z_stream *stream = &writer->stream;
    stream->next_in = (const guint8 *)bytes;
    stream->avail_in = length;
    do {
        guint8 block[16384];
        stream->next_out = block;
        stream->avail_out = sizeof block;
        deflate(stream, flush);
        if (!sink_write(writer->out, block, sizeof block - stream->avail_out))
            return false;
    } while (!stream->avail_out);
    return true;
}

bool gzip_writer_take(void *data, const char *bytes, size_t length)
{
    return deflate_all(data, bytes, length, Z_NO_FLUSH);
}

void gzip_writer_free(GzipWriter *writer)
{
    deflate_all(writer, "", 0, Z_FINISH);
    deflateEnd(&writer->stream);
    g_free(writer);
}

GBytes *gzip_compress(const void *data, size_t length, int level)
{
    Sink out = sink_new(NULL, NULL);
    GzipWriter *writer = gzip_writer_new(&out, level);
    gzip_writer_take(writer, data, length);
    gzip_writer_free(writer);
    size_t size = out.text->len;
    return g_bytes_new_take(g_realloc(g_string_free(out.text, FALSE), size), size);
}

static bool inflate_all(z_stream *stream, GString *out, size_t limit, GError **error)
{
    for (;;) {
        size_t used = out->len;
        size_t size = MIN(used + MIN(used / 2, MAX_STEP_BYTES) + 65536, limit + 1);
        if (!memory_reserve(size - used, error))
            return false;
        g_string_set_size(out, size);
        stream->next_out = (guint8 *)out->str + used;
        stream->avail_out = out->len - used;
        int status = inflate(stream, Z_NO_FLUSH);
        g_string_truncate(out, out->len - stream->avail_out);

        if (out->len > limit)
            return fail_with(error, KILN_ERROR_LIMIT,
                             "decompresses to more than the limit of %zu MiB", limit >> 20);
        if (status == Z_BUF_ERROR)
            return fail_with(error, KILN_ERROR_INVALID, "the gzip data is cut off");
        if (status != Z_OK && status != Z_STREAM_END)
            return fail_with(error, KILN_ERROR_INVALID, "the gzip data is damaged: %s",
                             stream->msg ? stream->msg : zError(status));
        if (status == Z_STREAM_END) {
            if (!has_magic(stream->next_in, stream->avail_in))
                return true;
            inflateReset(stream);
        }
    }
}

GBytes *gzip_decompress(GBytes *bytes, size_t limit, GError **error)
{
    g_auto(z_stream) stream = {.next_in = g_bytes_get_data(bytes, NULL),
                               .avail_in = g_bytes_get_size(bytes)};
    if (inflateInit2(&stream, GZIP_WINDOW) != Z_OK)
        g_error("cannot start zlib");
    g_autoptr(GString) out = g_string_new(NULL);
    if (!inflate_all(&stream, out, limit, error))
        return NULL;
    return g_string_free_to_bytes(g_steal_pointer(&out));
}
