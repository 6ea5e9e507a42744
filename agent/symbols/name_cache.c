#include "agent/symbols/name_cache.h"

#include "lib/profile/intern.h"
#include "lib/profile/stack_map.h"

typedef struct {
    StackTable *table;
    InternArray places; /* of CodePlace */
    GArray *frames;     /* a StackId for each place */
} Generation;

struct NameCache {
    size_t generation_bytes;
    Generation young, old;
    StackMap *old_to_young;
    StackTable *output; /* kept alive by the map to it */
    StackMap *young_to_output;
};

static Generation new_generation(void)
{
    return (Generation){stack_table_new(), INTERN_ARRAY_OF(CodePlace),
                        g_array_new(false, false, sizeof(StackId))};
}

static void clear_generation(Generation *generation)
{
    stack_table_unref(generation->table);
    intern_clear(&generation->places);
    g_array_unref(generation->frames);
}

static size_t generation_bytes(const Generation *generation)
{
    return stack_table_bytes(generation->table) + intern_bytes(&generation->places) +
           generation->frames->len * sizeof(StackId);
}

static StackId find_in(Generation *generation, CodePlace place)
{
    uint32_t id = intern_find(&generation->places, &place);
    return id == INTERN_MISSING ? STACK_ROOT : g_array_index(generation->frames, StackId, id);
}

NameCache *name_cache_new(size_t bytes)
{
    NameCache *cache = g_new(NameCache, 1);
    *cache = (NameCache){bytes, new_generation(), new_generation()};
    cache->old_to_young = stack_map_new(cache->old.table, cache->young.table);
    return cache;
}

static void drop_old(NameCache *cache)
{
    g_clear_pointer(&cache->young_to_output, stack_map_free);
    cache->output = NULL;
    stack_map_free(cache->old_to_young);
    clear_generation(&cache->old);
}

void name_cache_free(NameCache *cache)
{
    drop_old(cache);
    clear_generation(&cache->young);
    g_free(cache);
}

size_t name_cache_bytes(const NameCache *cache)
{
    return generation_bytes(&cache->young) + generation_bytes(&cache->old);
}

void name_cache_trim(NameCache *cache)
{
    if (generation_bytes(&cache->young) < cache->generation_bytes)
        return;
    drop_old(cache);
    cache->old = cache->young;
    cache->young = new_generation();
    cache->old_to_young = stack_map_new(cache->old.table, cache->young.table);
}

StackTable *name_cache_table(NameCache *cache)
{
    return cache->young.table;
}

void name_cache_add(NameCache *cache, CodePlace place, StackId frames)
{
    if (intern_add(&cache->young.places, &place) == cache->young.frames->len)
        g_array_append_val(cache->young.frames, frames);
}

StackId name_cache_find(NameCache *cache, CodePlace place)
{
    StackId frames = find_in(&cache->young, place);
    if (frames != STACK_ROOT || (frames = find_in(&cache->old, place)) == STACK_ROOT)
        return frames;
    frames = stack_map_stack(cache->old_to_young, frames);
    name_cache_add(cache, place, frames);
    return frames;
}

StackId name_cache_push(NameCache *cache, StackId frames, StackTable *table, StackId caller)
{
    if (frames == STACK_ROOT)
        return caller;
    if (table != cache->output) {
        g_clear_pointer(&cache->young_to_output, stack_map_free);
        cache->young_to_output = stack_map_new(cache->young.table, table);
        cache->output = table;
    }
    StackNode innermost = stack_table_stacks(cache->young.table)[frames];
    caller = name_cache_push(cache, innermost.caller, table, caller);
    return stack_table_push(table, caller,
                            stack_map_frame(cache->young_to_output, innermost.frame));
}
