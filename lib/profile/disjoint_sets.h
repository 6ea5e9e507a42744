/* Union-find over dense ids. `parents[id]` starts as `id`; a set is known by its lowest id. */
#pragma once

#include <glib.h>
#include <stdint.h>

static inline uint32_t set_find(uint32_t *parents, uint32_t id)
{
    while (parents[id] != id)
        id = parents[id] = parents[parents[id]];
    return id;
}

static inline void set_join(uint32_t *parents, uint32_t a, uint32_t b)
{
    a = set_find(parents, a);
    b = set_find(parents, b);
    parents[MAX(a, b)] = MIN(a, b);
}
