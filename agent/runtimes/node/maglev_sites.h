/* Before Node.js 25, Maglev records no source positions. But wherever its code calls or checks
 * something, it says which interpreted frames would take its place if it had to give up. */
#pragma once

#include "agent/runtimes/node/v8_heap.h"

#define MAGLEV_MAX_FRAMES 32

typedef struct {
    uint32_t position; /* of the last byte of the call or the jump */
    uint32_t translation;
} MaglevSite;

typedef struct {
    uint32_t literal;  /* the index of its function */
    uint32_t position; /* in that function's bytecode */
} MaglevFrame;

/* A new array of MaglevSite, in order. */
GArray *maglev_sites(V8Heap *heap, const struct node_code *code);

/* Gives a site's frames, outermost first, and returns how many. 0 on failure. */
unsigned maglev_frames(V8Heap *heap, const GByteArray *translations, uint32_t translation,
                       MaglevFrame frames[MAGLEV_MAX_FRAMES]);
