/* Keeps the functions that BPF has described, and names the words that have them. */
#pragma once

#include "agent/runtimes/common/frame_cache.h"
#include "agent/runtimes/common/runtime.h"

/* Takes a struct ruby_function_record. */
void ruby_functions_add(FrameCache *functions, const void *bytes, size_t size);

StackId ruby_functions_push(FrameCache *functions, uint64_t word, StackTable *table, StackId stack);
