#pragma once

#include <stdint.h>

/* How many bytes below and above an address something also holds for. */
typedef struct {
    uint32_t below, above;
} Reach;

static inline Reach reach_between(uint64_t first, uint64_t address, uint64_t last)
{
    uint64_t below = address - first, above = last - address;
    return (Reach){below < UINT32_MAX ? below : UINT32_MAX,
                   above < UINT32_MAX ? above : UINT32_MAX};
}
