/* Remembers one result for each id of a dense array that may grow. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    uint32_t *results; /* 0 where not yet known */
    size_t size;
} IdCache;

/* The place for the id's result, valid until the next call. `count` is the array's size now. */
static inline uint32_t *id_cache_at(IdCache *cache, uint32_t id, uint32_t count)
{
    if (G_UNLIKELY(id >= cache->size)) {
        size_t size = MAX(count, cache->size + cache->size / 2);
        uint32_t *results = g_new0(uint32_t, size);
        if (cache->size)
            memcpy(results, cache->results, cache->size * sizeof *results);
        g_free(cache->results);
        *cache = (IdCache){results, size};
    }
    return &cache->results[id];
}

/* The part of a chain that has no results yet; a chain may be too long to recurse on. */
typedef struct {
    uint32_t *ids;
    size_t count, capacity;
} PendingIds;

static inline void pending_push(PendingIds *pending, uint32_t id)
{
    if (G_UNLIKELY(pending->count == pending->capacity)) {
        pending->capacity = 2 * pending->capacity + 16;
        pending->ids = g_renew(uint32_t, pending->ids, pending->capacity);
    }
    pending->ids[pending->count++] = id;
}

static inline void id_cache_clear(IdCache *cache)
{
    g_free(cache->results);
}
