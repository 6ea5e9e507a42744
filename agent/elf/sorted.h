/* Arrays whose entries start with an address. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* For qsort, where the address is 64 bits. */
static inline int sorted_compare(const void *a, const void *b)
{
    uint64_t left, right;
    memcpy(&left, a, sizeof left);
    memcpy(&right, b, sizeof right);
    return (left > right) - (left < right);
}

/* How many of the sorted entries start at or below `address`; the last of them may cover it. */
static inline size_t sorted_count_up_to(const void *entries, size_t count, size_t entry_size,
                                        size_t address_size, uint64_t address)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        uint64_t start = 0;
        memcpy(&start, (const char *)entries + middle * entry_size, address_size);
        if (start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
