/* Remembers what has been read from all the node's JVMs, and forgets what is not used. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define FRAME_CACHE_BYTES ((size_t)16 << 20)

typedef struct FrameCache FrameCache;

typedef struct {
    uint64_t jvm, word, detail;
} FrameKey;

FrameCache *frame_cache_new(void);
void frame_cache_free(FrameCache *cache);

/* Values are lent until the next frame_cache_trim. NULL if there is none. */
const void *frame_cache_find(FrameCache *cache, FrameKey key);

/* Keeps a copy, under a key that was not found. */
const void *frame_cache_add(FrameCache *cache, FrameKey key, const void *value, size_t size);

void frame_cache_trim(FrameCache *cache);
