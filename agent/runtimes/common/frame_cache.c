/* Two generations: when the young one is full the old is dropped, and use makes an entry young. */
#include "agent/runtimes/common/frame_cache.h"

#include <string.h>

#define ENTRY_OVERHEAD 48 /* the allocator's and the hash table's */

typedef struct {
    FrameKey key;
    size_t cost;
    char value[];
} Entry;

struct FrameCache {
    GHashTable *young, *old;
    size_t young_bytes, limit;
};

static guint key_hash(const void *data)
{
    const FrameKey *key = data;
    return ((key->owner + key->word) * 0xd6e8feb86659fd93 + key->detail) * 0x9e3779b97f4a7c15 >> 32;
}

static gboolean key_equal(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(FrameKey)) == 0;
}

static GHashTable *generation_new(void)
{
    return g_hash_table_new_full(key_hash, key_equal, g_free, NULL);
}

FrameCache *frame_cache_new(size_t bytes)
{
    FrameCache *cache = g_new(FrameCache, 1);
    *cache = (FrameCache){generation_new(), generation_new(), .limit = bytes};
    return cache;
}

void frame_cache_free(FrameCache *cache)
{
    g_hash_table_unref(cache->young);
    g_hash_table_unref(cache->old);
    g_free(cache);
}

static const void *keep(FrameCache *cache, Entry *entry)
{
    g_hash_table_add(cache->young, entry);
    cache->young_bytes += entry->cost;
    return entry->value;
}

const void *frame_cache_find(FrameCache *cache, FrameKey key)
{
    Entry *entry = g_hash_table_lookup(cache->young, &key);
    if (entry)
        return entry->value;
    entry = g_hash_table_lookup(cache->old, &key);
    return entry && g_hash_table_steal(cache->old, &key) ? keep(cache, entry) : NULL;
}

const void *frame_cache_add(FrameCache *cache, FrameKey key, const void *value, size_t size)
{
    Entry *entry = g_malloc(sizeof *entry + size);
    *entry = (Entry){key, sizeof *entry + size + ENTRY_OVERHEAD};
    memcpy(entry->value, value, size);
    return keep(cache, entry);
}

bool frame_cache_trim(FrameCache *cache)
{
    if (cache->young_bytes < cache->limit / 2)
        return false;
    g_hash_table_unref(cache->old);
    *cache = (FrameCache){generation_new(), cache->young, .limit = cache->limit};
    return true;
}
