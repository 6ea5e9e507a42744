/* Remembers what has been read from all the node's processes of one runtime, and forgets what is
 * not used. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct FrameCache FrameCache;

typedef struct {
    uint64_t owner, word, detail;
} FrameKey;

/* It holds about `bytes` at most. */
FrameCache *frame_cache_new(size_t bytes);
void frame_cache_free(FrameCache *cache);

/* Values are lent until the next frame_cache_trim. NULL if there is none. */
const void *frame_cache_find(FrameCache *cache, FrameKey key);

/* Keeps a copy, aligned to 8 bytes, under a key that was not found. */
const void *frame_cache_add(FrameCache *cache, FrameKey key, const void *value, size_t size);

/* True if it has dropped what was not used since the last time that it did so. */
bool frame_cache_trim(FrameCache *cache);
