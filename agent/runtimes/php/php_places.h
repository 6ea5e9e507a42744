/* Keeps the lines of PHP functions that BPF has described, and makes frames of them. */
#pragma once

#include "agent/runtimes/common/frame_cache.h"
#include "bpf/php.h"
#include "lib/profile/stack_table.h"

void php_places_add(FrameCache *places, const struct php_place_record *record);

/* The frame of any of PHP's words. One whose place is not known says so. */
StackId php_places_push(FrameCache *places, uint64_t word, StackTable *table, StackId caller);
