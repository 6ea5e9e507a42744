/* Reads the sheet for one of BPF's words from the heap, or finds it in the cache. */
#pragma once

#include "agent/runtimes/node/code_sheet.h"
#include "agent/runtimes/node/v8_heap.h"

/* Lent until the next call. NULL if the memory no longer holds what the tag stood for. */
const CodeSheet *js_code_find(V8Heap *heap, uint64_t word, uint32_t tag);
