#include "lib/net/history.h"

#include <zstd.h>

#include "lib/base/error.h"

#define LEVEL 3
/* Each block has its own code table, which a shorter one would not pay for. */
#define MIN_BLOCK_BYTES 128
/* Indexing the history takes longer than compressing a message that is shorter than this. */
#define MIN_BYTES_FOR_HISTORY 2048

struct History {
    size_t length;
    char bytes[HISTORY_BYTES];
};

static void free_compressor(void *context)
{
    ZSTD_freeCCtx(context);
}

static void free_expander(void *context)
{
    ZSTD_freeDCtx(context);
}

static GPrivate thread_compressor = G_PRIVATE_INIT(free_compressor);
static GPrivate thread_expander = G_PRIVATE_INIT(free_expander);

History *history_new(void)
{
    History *history = g_new(History, 1);
    history->length = 0;
    return history;
}

void history_free(History *history)
{
    g_free(history);
}

static void remember(History *history, const char *message, size_t length)
{
    size_t added = MIN(length, HISTORY_BYTES), kept = MIN(history->length, HISTORY_BYTES - added);
    memmove(history->bytes, history->bytes + history->length - kept, kept);
    memcpy(history->bytes + kept, message + length - added, added);
    history->length = kept + added;
}

static void compress_part(ZSTD_CCtx *context, ZSTD_outBuffer *out, ZSTD_inBuffer *in,
                          ZSTD_EndDirective directive)
{
    size_t left = ZSTD_compressStream2(context, out, in, directive);
    if (left)
        g_error("cannot compress a message: %s", ZSTD_getErrorName(left));
}

GBytes *history_compress(History *history, GBytes *message, const GArray *breaks)
{
    if (!g_private_get(&thread_compressor))
        g_private_set(&thread_compressor, ZSTD_createCCtx());
    ZSTD_CCtx *context = g_private_get(&thread_compressor);
    size_t length;
    ZSTD_inBuffer in = {g_bytes_get_data(message, &length)};
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setPledgedSrcSize(context, length);
    if (length >= MIN_BYTES_FOR_HISTORY)
        ZSTD_CCtx_refPrefix(context, history->bytes, history->length);

    size_t room = ZSTD_compressBound(length) + (size_t)breaks->len * MIN_BLOCK_BYTES;
    ZSTD_outBuffer out = {g_malloc(room), room};
    for (unsigned i = 0; i < breaks->len; i++) {
        in.size = g_array_index(breaks, size_t, i);
        if (in.size - in.pos >= MIN_BLOCK_BYTES)
            compress_part(context, &out, &in, ZSTD_e_flush);
    }
    in.size = length;
    compress_part(context, &out, &in, ZSTD_e_end);
    remember(history, in.src, length);
    return g_bytes_new_take(out.dst, out.pos);
}

GBytes *history_expand(History *history, const void *frame, size_t length, size_t limit,
                       GError **error)
{
    unsigned long long size = ZSTD_getFrameContentSize(frame, length);
    bool has_size = size && size < ZSTD_CONTENTSIZE_ERROR;
    if (has_size && size > limit) {
        fail_with(error, KILN_ERROR_LIMIT, "a message is past the limit of %zu MiB once expanded",
                  limit >> 20);
        return NULL;
    }
    if (!g_private_get(&thread_expander))
        g_private_set(&thread_expander, ZSTD_createDCtx());
    ZSTD_DCtx *context = g_private_get(&thread_expander);
    ZSTD_DCtx_refPrefix(context, history->bytes, history->length);
    g_autofree char *message = has_size ? g_malloc(size) : NULL;
    if (!message || ZSTD_decompressDCtx(context, message, size, frame, length) != size) {
        ZSTD_DCtx_reset(context, ZSTD_reset_session_and_parameters);
        fail_with(error, KILN_ERROR_INVALID, "a compressed message is damaged");
        return NULL;
    }
    remember(history, message, size);
    return g_bytes_new_take(g_steal_pointer(&message), size);
}
