/* The calls in optimised code after which V8 can go back to the interpreter. */
#pragma once

#include "agent/runtimes/node/v8_heap.h"

/* The offsets are in the code. As return addresses, they are also positions. */
typedef struct {
    uint32_t end;        /* of the call */
    uint32_t exit;       /* its index among the code's ways out */
    uint32_t redirected; /* where the call returns to once the code has been deoptimised */
} Safepoint;

/* A new array of Safepoint, in order. */
GArray *safepoints_read(V8Heap *heap, const struct node_code *code);
