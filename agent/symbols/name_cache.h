/* The frames of every (binary, offset) that was resolved, in a stack table of the cache's own, so
 * that they outlive the tables that samples go into.
 *
 * It has two generations. When the young one is full the old one is dropped, and whatever is still
 * in use has by then been copied out of it. */
#pragma once

#include "lib/profile/stack_table.h"

typedef struct NameCache NameCache;

typedef struct {
    uint64_t binary; /* any number that stands for its files */
    uint64_t offset;
} CodePlace;

/* It holds about twice `generation_bytes` at most. */
NameCache *name_cache_new(size_t generation_bytes);
void name_cache_free(NameCache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NameCache, name_cache_free)

size_t name_cache_bytes(const NameCache *cache);

/* The only call that forgets anything: never what was added or found since the last one. */
void name_cache_trim(NameCache *cache);

/* To add a place, build its frames as a stack in this table, and then give that stack. */
StackTable *name_cache_table(NameCache *cache);
void name_cache_add(NameCache *cache, CodePlace place, StackId frames);

/* The place's frames in name_cache_table, or STACK_ROOT if they are not known. */
StackId name_cache_find(NameCache *cache, CodePlace place);

/* The stack `caller` of `table`, with `frames` pushed on. */
StackId name_cache_push(NameCache *cache, StackId frames, StackTable *table, StackId caller);
