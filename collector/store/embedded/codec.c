/* A row is varints, and then four bytes of checksum:
 *
 *     scale  { label set, samples  { stack - previous stack << 1 | count != 1  [zigzag count] } }
 *
 * A sample is worth count * scale. The scale is usually the sampling period and most counts are 1,
 * so a sample takes one or two bytes. */
#include "collector/store/embedded/codec.h"

#include <xxhash.h>
#include <zstd.h>

#include "collector/store/embedded/row_input.h"

#define CHECKSUM_BYTES 4
#define MAX_VARINT_BYTES 10
#define MAX_TAIL_BYTES ((size_t)1 << 30)
#define SMALL_SORT 48
#define DIGIT_BITS 8
#define DIGITS (1 << DIGIT_BITS)

static uint64_t key_of(const Sample *sample)
{
    return (uint64_t)sample->labels << 32 | sample->stack;
}

static void insertion_sort(Sample *samples, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        Sample moving = samples[i];
        size_t at = i;
        for (; at && key_of(&samples[at - 1]) > key_of(&moving); at--)
            samples[at] = samples[at - 1];
        samples[at] = moving;
    }
}

/* Sorting is most of what a roll-up does, and ids are small, so few digits differ. */
static void radix_sort(Sample *samples, size_t count)
{
    uint64_t differing = 0;
    for (size_t i = 1; i < count; i++)
        differing |= key_of(&samples[i]) ^ key_of(&samples[0]);

    g_autofree Sample *spare = g_new(Sample, count);
    Sample *from = samples, *to = spare;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((differing >> shift) % DIGITS == 0)
            continue;
        uint32_t starts[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(key_of(&from[i]) >> shift) % DIGITS + 1]++;
        for (unsigned digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[(key_of(&from[i]) >> shift) % DIGITS]++] = from[i];
        Sample *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != samples)
        memcpy(samples, from, count * sizeof *samples);
}

void samples_compact(GArray *array)
{
    Sample *samples = (Sample *)array->data;
    (array->len <= SMALL_SORT ? insertion_sort : radix_sort)(samples, array->len);

    unsigned kept = 0;
    for (unsigned i = 0; i < array->len; i++) {
        Sample *last = kept ? &samples[kept - 1] : NULL;
        int64_t sum;
        if (last && key_of(last) == key_of(&samples[i]) &&
            !__builtin_add_overflow(last->value, samples[i].value, &sum))
            last->value = sum;
        else
            samples[kept++] = samples[i];
        kept -= samples[kept - 1].value == 0;
    }
    g_array_set_size(array, kept);
}

Sum samples_total(const GArray *samples)
{
    Sum total = 0;
    for (unsigned i = 0; i < samples->len; i++)
        total += g_array_index(samples, Sample, i).value;
    return total;
}

static uint64_t magnitude(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

static uint64_t gcd(uint64_t a, uint64_t b)
{
    return b ? gcd(b, a % b) : a;
}

static uint64_t common_factor(const Sample *samples, size_t count)
{
    uint64_t factor = 0;
    for (size_t i = 0; i < count && factor != 1; i++)
        if (magnitude(samples[i].value) != factor)
            factor = gcd(magnitude(samples[i].value), factor);
    return factor;
}

static uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)value | 0x80;
    *at++ = (uint8_t)value;
    return at;
}

static uint8_t *put_group(uint8_t *at, const Sample *samples, size_t count, uint64_t scale)
{
    at = put_varint(put_varint(at, samples[0].labels), count);
    StackId previous = 0;
    for (const Sample *sample = samples; sample < samples + count; sample++) {
        bool single = sample->value > 0 && (uint64_t)sample->value == scale;
        at = put_varint(at, (uint64_t)(sample->stack - previous) << 1 | !single);
        if (!single)
            at = put_varint(at, magnitude(sample->value) / scale * 2 - (sample->value < 0));
        previous = sample->stack;
    }
    return at;
}

static uint32_t checksum(const uint8_t *bytes, size_t length)
{
    return GUINT32_TO_LE((uint32_t)XXH3_64bits(bytes, length));
}

void samples_encode(const GArray *array, GByteArray *out)
{
    g_byte_array_set_size(out, array->len ? (array->len + 1) * 3 * MAX_VARINT_BYTES : 0);
    if (!array->len)
        return;

    const Sample *samples = (const Sample *)array->data;
    uint64_t scale = common_factor(samples, array->len);
    uint8_t *at = put_varint(out->data, scale);
    for (unsigned start = 0, end = 0; start < array->len; start = end) {
        while (end < array->len && samples[end].labels == samples[start].labels)
            end++;
        at = put_group(at, &samples[start], end - start, scale);
    }
    uint32_t sum = checksum(out->data, at - out->data);
    memcpy(at, &sum, CHECKSUM_BYTES);
    g_byte_array_set_size(out, at - out->data + CHECKSUM_BYTES);
}

RowInput row_open(const uint8_t *bytes, size_t length)
{
    if (length <= CHECKSUM_BYTES)
        return (RowInput){.damaged = length != 0};
    length -= CHECKSUM_BYTES;
    uint32_t sum = checksum(bytes, length);
    if (memcmp(&sum, bytes + length, CHECKSUM_BYTES) != 0)
        return (RowInput){.damaged = true};
    RowInput input = {bytes, bytes + length};
    input.scale = row_varint(&input);
    return input;
}

bool samples_decode(const uint8_t *bytes, size_t length, GArray *samples)
{
    RowInput input = row_open(bytes, length);
    LabelSetId labels;
    for (uint64_t count; (count = row_group(&input, &labels));) {
        g_array_set_size(samples, samples->len + count);
        Sample *end = (Sample *)samples->data + samples->len;
        StackId stack = 0;
        for (Sample *sample = end - count; sample < end; sample++) {
            int64_t value = (int64_t)(row_sample(&input, &stack) * input.scale);
            *sample = (Sample){stack, labels, value};
        }
    }
    return !input.damaged;
}

struct TailCodec {
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    GByteArray *result;
};

TailCodec *tail_codec_new(void)
{
    TailCodec *codec = g_new0(TailCodec, 1);
    codec->result = g_byte_array_new();
    return codec;
}

void tail_codec_free(TailCodec *codec)
{
    ZSTD_freeCCtx(codec->compressor);
    ZSTD_freeDCtx(codec->decompressor);
    g_byte_array_unref(codec->result);
    g_free(codec);
}

const GByteArray *tail_compress(TailCodec *codec, GBytes *tail)
{
    if (!codec->compressor) {
        codec->compressor = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_checksumFlag, 1);
    }
    GByteArray *out =
        g_byte_array_set_size(codec->result, ZSTD_compressBound(g_bytes_get_size(tail)));
    size_t length = ZSTD_compress2(codec->compressor, out->data, out->len,
                                   g_bytes_get_data(tail, NULL), g_bytes_get_size(tail));
    if (ZSTD_isError(length))
        g_error("cannot compress a stack table: %s", ZSTD_getErrorName(length));
    return g_byte_array_set_size(out, length);
}

const GByteArray *tail_decompress(TailCodec *codec, const void *bytes, size_t length)
{
    unsigned long long size = ZSTD_getFrameContentSize(bytes, length);
    if (size > MAX_TAIL_BYTES)
        return NULL;
    if (!codec->decompressor)
        codec->decompressor = ZSTD_createDCtx();
    GByteArray *out = g_byte_array_set_size(codec->result, size);
    return ZSTD_decompressDCtx(codec->decompressor, out->data, size, bytes, length) == size ? out
                                                                                            : NULL;
}
