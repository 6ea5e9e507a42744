#include "lib/profile/intern.h"

#include <glib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

void intern_clear(InternArray *array)
{
    g_free(array->entries);
    g_free(array->slots);
}

size_t intern_bytes(const InternArray *array)
{
    return array->capacity * array->entry_size + array->slot_count * sizeof *array->slots;
}

static void *entry_at(const InternArray *array, uint32_t id)
{
    return (char *)array->entries + (size_t)id * array->entry_size;
}

static inline bool entries_equal(const InternArray *array, const void *a, const void *b)
{
    if (array->equal)
        return array->equal(a, b);
    /* A constant size compiles to a few comparisons: those of nodes, functions and frames. */
    switch (array->entry_size) {
    case 8:
        return memcmp(a, b, 8) == 0;
    case 16:
        return memcmp(a, b, 16) == 0;
    case 32:
        return memcmp(a, b, 32) == 0;
    default:
        return memcmp(a, b, array->entry_size) == 0;
    }
}

static inline uint64_t hash_of(const InternArray *array, const void *entry)
{
    if (array->hash)
        return array->hash(entry);
    return array->entry_size == 8 ? XXH3_64bits(entry, 8) : XXH3_64bits(entry, array->entry_size);
}

/* The slot that holds the entry, or the free one where it belongs. Comparing `*tag` first spares
 * the cache miss of reading each entry on the way. */
static inline uint32_t *slot_of(const InternArray *array, const void *entry, uint32_t *tag)
{
    uint64_t at = hash_of(array, entry);
    *tag = (uint32_t)(at >> 32) & ~array->id_mask;
    for (;; at++) {
        uint32_t *slot = &array->slots[at & (array->slot_count - 1)];
        if (!*slot || ((*slot & ~array->id_mask) == *tag &&
                       entries_equal(array, entry_at(array, (*slot & array->id_mask) - 1), entry)))
            return slot;
    }
}

static uint32_t parent_of(const void *node)
{
    return *(const uint32_t *)node;
}

static bool index_is_full(const InternArray *array)
{
    return 3 * array->slot_count < 4 * (array->slots_used + 1) || array->count >= array->id_mask;
}

static void grow_index(InternArray *array)
{
    size_t expected = array->is_tree ? array->slots_used : array->count;
    g_free(array->slots);
    array->slot_count = (size_t)1 << g_bit_storage(expected + expected / 2 + 2);
    array->slots = g_new0(uint32_t, array->slot_count);
    array->id_mask = UINT32_MAX >> (32 - MIN(g_bit_storage(array->count) + 3, 32));
    array->slots_used = array->indexed = 0;
}

/* Indexes what was appended, and keeps at least a quarter of the slots free. */
static void update_index(InternArray *array)
{
    for (;; array->indexed++) {
        if (index_is_full(array))
            grow_index(array);
        if (array->indexed == array->count)
            return;
        const void *entry = entry_at(array, array->indexed);
        if (array->is_tree && parent_of(entry) + 1 == array->indexed)
            continue;
        uint32_t tag, *slot = slot_of(array, entry, &tag);
        if (!*slot) {
            *slot = tag | (array->indexed + 1);
            array->slots_used++;
        }
    }
}

static bool follows_parent(const InternArray *array, const void *node)
{
    uint32_t next = parent_of(node) + 1;
    return next < array->count && entries_equal(array, entry_at(array, next), node);
}

uint32_t intern_find(InternArray *array, const void *entry)
{
    if (array->is_tree && follows_parent(array, entry))
        return parent_of(entry) + 1;
    update_index(array);
    uint32_t tag;
    return (*slot_of(array, entry, &tag) & array->id_mask) - 1;
}

void *intern_extend(InternArray *array, size_t count)
{
    if (array->count + count > array->capacity) {
        array->capacity = MAX(array->capacity + array->capacity / 2 + 8, array->count + count);
        array->entries = g_realloc_n(array->entries, array->capacity, array->entry_size);
    }
    array->count += count;
    return entry_at(array, array->count - count);
}

uint32_t intern_append(InternArray *array, const void *entry)
{
    if (array->entry_size == 8) /* one move, as in entries_equal */
        memcpy(intern_extend(array, 1), entry, 8);
    else
        memcpy(intern_extend(array, 1), entry, array->entry_size);
    return array->count - 1;
}

uint32_t intern_add(InternArray *array, const void *entry)
{
    if (array->is_tree && parent_of(entry) + 1 == array->count)
        return intern_append(array, entry);
    if (array->is_tree && follows_parent(array, entry))
        return parent_of(entry) + 1;
    update_index(array);
    uint32_t tag, *slot = slot_of(array, entry, &tag);
    if (!*slot) {
        *slot = tag | (intern_append(array, entry) + 1);
        array->indexed++;
        array->slots_used++;
    }
    return (*slot & array->id_mask) - 1;
}
