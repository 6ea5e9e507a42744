/* Where a binary has no lines, all of a function has one answer, and so has all the code between
 * two symbols. Remembering those ranges saves asking a parser child about each new offset. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "agent/elf/reach.h"

/* When it is full, it starts again. */
#define MAX_CACHED_RANGES 4096

typedef struct {
    uint32_t first, last; /* file offsets */
    uint32_t example;     /* the one that was asked about */
    bool named;
} CodeRange;

/* Starts zeroed. */
typedef struct {
    GArray *ranges;
} RangeCache;

void range_cache_clear(RangeCache *cache);
void range_cache_add(RangeCache *cache, uint64_t offset, Reach reach, bool named);

/* NULL if no range has the offset. It lasts until the cache changes. */
const CodeRange *range_cache_find(const RangeCache *cache, uint64_t offset);
