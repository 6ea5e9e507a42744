/* V8's tables of where in the source each part of some code came from. */
#pragma once

#include "agent/runtimes/node/v8_heap.h"

#define NOT_INLINED (-1)

typedef struct {
    int32_t offset;   /* in the script; negative if unknown */
    int32_t inlining; /* an index into the code's inlined calls, or NOT_INLINED */
} SourcePlace;

typedef struct {
    uint32_t position; /* as in bpf/node.h; the entry holds from there to the next one's */
    SourcePlace place;
} PositionEntry;

/* Unpacks a SourcePosition. */
SourcePlace source_place_of(uint64_t bits);

/* Each gives a new array of PositionEntry, in order. It is empty if V8 has kept no positions. */
GArray *position_table_read(V8Heap *heap, uint64_t table);
GArray *position_table_of_bytecode(V8Heap *heap, uint64_t shared);
GArray *position_table_of_baseline(V8Heap *heap, uint64_t shared);

/* The offset in the script for a position, or -1. */
int32_t position_table_find(const GArray *entries, uint32_t position);
