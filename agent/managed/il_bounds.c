#include "agent/managed/il_bounds.h"

/* An IL offset is kept with this added. Those below it say that the code is for no IL. */
#define IL_BIAS 3
#define SOURCE_BITS 2
#define HAS_SECOND_MAP UINT32_MAX /* for IL that a profiler has rewritten */

typedef struct {
    Span bytes;
    uint64_t at; /* in bits */
} Bits;

static bool is_past_end(const Bits *bits)
{
    return bits->at > 8 * bits->bytes.size;
}

/* Up to 32, from the lowest of each byte. */
static uint32_t read_bits(Bits *bits, unsigned count)
{
    Span word = span_slice(bits->bytes, bits->at / 8, 8);
    uint64_t value = span_uint(word, 0, word.size) >> bits->at % 8;
    bits->at += count;
    return value & ((1ULL << count) - 1);
}

/* Three bits at a time, the highest first. A fourth says that more follow. */
static uint32_t read_number(Bits *bits)
{
    uint32_t value = 0, nibble;
    do {
        nibble = read_bits(bits, 4);
        value = value << 3 | (nibble & 7);
    } while (nibble & 8);
    return value;
}

static void align(Bits *bits)
{
    bits->at = (bits->at + 7) / 8 * 8;
}

bool il_bounds_locate(Span header, uint32_t *offset, uint32_t *size)
{
    Bits bits = {header};
    *size = read_number(&bits);
    if (*size == HAS_SECOND_MAP)
        return false;
    read_number(&bits); /* the size of what says where its variables are */
    align(&bits);
    *offset = bits.at / 8;
    return *size && !is_past_end(&bits);
}

bool il_bounds_find(Span bounds, bool packed, uint32_t native_offset, uint32_t *il_offset)
{
    Bits bits = {bounds};
    uint32_t count = read_number(&bits), step_bits = 0, il_bits = 0;
    if (packed) {
        step_bits = read_number(&bits) % 32 + 1;
        il_bits = read_number(&bits) % 32 + 1;
        align(&bits);
    }
    *il_offset = 0;
    for (uint32_t i = 0, native = 0; i < count && !is_past_end(&bits); i++) {
        bits.at += packed ? SOURCE_BITS : 0;
        native += packed ? read_bits(&bits, step_bits) : read_number(&bits);
        uint32_t il = packed ? read_bits(&bits, il_bits) : read_number(&bits);
        if (!packed)
            read_number(&bits); /* why the place is listed */
        if (native > native_offset)
            break;
        if (il >= IL_BIAS)
            *il_offset = il - IL_BIAS;
    }
    return count && !is_past_end(&bits);
}
