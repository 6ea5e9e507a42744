/* Reads the row that codec.c writes, a sample at a time:
 *
 *     RowInput input = row_open(bytes, length);
 *     for (uint64_t left; (left = row_group(&input, &labels));)
 *         for (StackId stack = 0; left; left--)
 *             count = row_sample(&input, &stack);
 *
 * What was read is right only if the input is not `damaged` at the end. */
#pragma once

#include "lib/profile/stack_table.h"

typedef struct {
    const uint8_t *at, *end;
    uint64_t scale;
    bool damaged;
} RowInput;

/* Borrows the bytes. */
RowInput row_open(const uint8_t *bytes, size_t length);

static inline uint64_t row_varint(RowInput *input)
{
    uint64_t value = 0;
    for (unsigned shift = 0; input->at < input->end && shift < 64; shift += 7) {
        uint8_t byte = *input->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    input->damaged = true;
    return 0;
}

/* The number of samples in the next group, or 0 after the last. */
static inline uint64_t row_group(RowInput *input, LabelSetId *labels)
{
    if (input->at == input->end)
        return 0;
    *labels = row_varint(input);
    uint64_t count = row_varint(input);
    input->damaged |= !count || count > (size_t)(input->end - input->at);
    return input->damaged ? 0 : count;
}

/* Moves `stack` to the next sample's, and returns its count, in two's complement. Nearly every
 * sample is a head of one or two bytes and at most one more. Which it is cannot be predicted, so no
 * branch depends on that. */
static inline __attribute__((always_inline)) uint64_t row_sample(RowInput *input, StackId *stack)
{
    uint32_t word = UINT32_MAX;
    if (G_LIKELY(input->end - input->at >= (ptrdiff_t)sizeof word))
        memcpy(&word, input->at, sizeof word);
    word = GUINT32_FROM_LE(word);
    uint32_t is_long = word >> 7 & 1, is_counted = word & 1;
    uint32_t second = word >> 8 & 0xff & -is_long;
    uint32_t small = 2 ^ ((2 ^ (word >> (8 + 8 * is_long) & 0xff)) & -is_counted);
    if (G_LIKELY(!((second & 0x80) | (small & 0x81)))) {
        input->at += 1 + is_long + is_counted;
        *stack += ((word & 0x7f) | second << 7) >> 1;
        return small >> 1;
    }
    uint64_t head = row_varint(input);
    uint64_t zigzag = head & 1 ? row_varint(input) : 2;
    *stack += head >> 1;
    return (zigzag >> 1) ^ -(zigzag & 1);
}
