/* V8's tables of where in the source each part of some code came from. */
#pragma once

#include "agent/runtimes/node/v8_heap.h"

#define NOT_INLINED (-1)

typedef struct {
    int32_t offset;   /* in the script; negative if unknown */
    int32_t inlining; /* an index into the code's inlined calls, or NOT_INLINED */
} SourcePlace;

#define NO_PLACE ((SourcePlace){-1, NOT_INLINED})

typedef struct {
    uint32_t position; /* as in bpf/node.h; the entry holds from there to the next one's */
    SourcePlace place;
} PositionEntry;

/* Unpacks a SourcePosition. */
SourcePlace source_place_of(uint64_t bits);

/* Each gives a new array of PositionEntry, in order. It is empty if V8 has kept no positions. */
GArray *position_table_of_bytecode(V8Heap *heap, uint64_t shared);
GArray *position_table_of_baseline(V8Heap *heap, uint64_t shared);
GArray *position_table_of_optimized(V8Heap *heap, const struct node_code *code);

SourcePlace position_table_find(const GArray *entries, uint32_t position);
