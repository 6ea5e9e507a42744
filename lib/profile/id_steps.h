/* An id as its distance from another, in a number that is small if they are near and is never 0.
 * Ids are below 2^31. */
#pragma once

#include <stdint.h>

static inline uint32_t step_code(uint32_t id, uint32_t base)
{
    uint32_t step = id - base;
    return 1 + (step << 1 ^ -(step >> 31));
}

static inline uint32_t step_target(uint32_t code, uint32_t base)
{
    return base + ((code - 1) >> 1 ^ -((code - 1) & 1));
}
