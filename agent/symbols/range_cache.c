#include "agent/symbols/range_cache.h"

#include "agent/elf/sorted.h"

void range_cache_clear(RangeCache *cache)
{
    g_clear_pointer(&cache->ranges, g_array_unref);
}

static size_t count_up_to(const GArray *ranges, uint64_t offset)
{
    return sorted_count_up_to(ranges->data, ranges->len, sizeof(CodeRange), 4, offset);
}

void range_cache_add(RangeCache *cache, uint64_t offset, Reach reach, bool named)
{
    if (offset > UINT32_MAX || !(reach.below || reach.above))
        return;
    if (!cache->ranges)
        cache->ranges = g_array_new(false, false, sizeof(CodeRange));
    if (cache->ranges->len == MAX_CACHED_RANGES)
        g_array_set_size(cache->ranges, 0);

    CodeRange range = {offset - MIN(reach.below, offset), MIN(offset + reach.above, UINT32_MAX),
                       offset, named};
    size_t count = count_up_to(cache->ranges, range.first);
    if (count && g_array_index(cache->ranges, CodeRange, count - 1).first == range.first)
        g_array_index(cache->ranges, CodeRange, count - 1) = range;
    else
        g_array_insert_val(cache->ranges, count, range);
}

const CodeRange *range_cache_find(const RangeCache *cache, uint64_t offset)
{
    size_t count = cache->ranges ? count_up_to(cache->ranges, offset) : 0;
    const CodeRange *range = count ? &g_array_index(cache->ranges, CodeRange, count - 1) : NULL;
    return range && offset <= range->last ? range : NULL;
}
