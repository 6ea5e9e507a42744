/* The two kinds of bytes that a partition holds: a row's samples and a stack table's tail. Both
 * carry a checksum, because SQLite notices damage only to its own structure. */
#pragma once

#include "collector/store/tally.h"

static inline GArray *samples_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(Sample));
}

/* Sorts by (labels, stack), drops zeros and adds up equal samples, as far as an int64 holds. */
void samples_compact(GArray *samples);

Sum samples_total(const GArray *samples);

/* Replaces `out`. The samples are compact; none at all take no bytes. */
void samples_encode(const GArray *samples, GByteArray *out);

/* Appends to `samples`; false for damaged bytes. */
bool samples_decode(const uint8_t *bytes, size_t length, GArray *samples);

/* Keeps zstd's working memory between tails. */
typedef struct TailCodec TailCodec;

TailCodec *tail_codec_new(void);
void tail_codec_free(TailCodec *codec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TailCodec, tail_codec_free)

/* Both results last until the codec's next use. NULL for damaged bytes. */
const GByteArray *tail_compress(TailCodec *codec, GBytes *tail);
const GByteArray *tail_decompress(TailCodec *codec, const void *bytes, size_t length);
