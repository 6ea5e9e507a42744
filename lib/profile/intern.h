/* An append-only array of fixed-size entries that finds an entry by its content. The index costs
 * four bytes a slot and is built on the first lookup, so an array that is only loaded and read
 * never pays for one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INTERN_MISSING UINT32_MAX

typedef struct {
    void *entries;
    uint32_t count;
    uint32_t entry_size;
    /* Both NULL for entries that compare as bytes. */
    uint64_t (*hash)(const void *entry);
    bool (*equal)(const void *a, const void *b);

    bool is_tree; /* see INTERN_TREE_OF */

    size_t capacity;
    uint32_t *slots; /* id + 1, and above `id_mask` some bits of the hash; 0 where free */
    uint32_t id_mask;
    size_t slot_count;
    size_t slots_used;
    uint32_t indexed;
} InternArray;

#define INTERN_ARRAY_OF(Type) ((InternArray){.entry_size = sizeof(Type)})

/* For nodes of two uint32_t, the first of which is the parent's id. Most nodes directly follow
 * their parent, and are found there: only the others need the index, and its cache misses. */
#define INTERN_TREE_OF(Type) ((InternArray){.entry_size = sizeof(Type), .is_tree = true})

void intern_clear(InternArray *array);
size_t intern_bytes(const InternArray *array);

/* The id of the first equal entry, or INTERN_MISSING. */
uint32_t intern_find(InternArray *array, const void *entry);

/* Gives the entry the next id without looking for it. */
uint32_t intern_append(InternArray *array, const void *entry);

/* Gives the next ids to so many entries, which the caller fills in. Returns the first entry. */
void *intern_extend(InternArray *array, size_t count);

/* Finds the entry, or else appends it. */
uint32_t intern_add(InternArray *array, const void *entry);
