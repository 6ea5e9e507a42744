/* Turns offsets in a script into lines. V8 keeps only offsets, so this reads the source, once. */
#pragma once

#include "agent/runtimes/node/v8_heap.h"

typedef struct ScriptLines ScriptLines;

/* Lent by the heap's cache. NULL if the function has no source that can be read. */
const ScriptLines *script_lines_of(V8Heap *heap, const struct node_function *function);

/* 0 for NULL, and for an offset beyond what was read. */
uint32_t script_line_at(const ScriptLines *lines, int64_t offset);
