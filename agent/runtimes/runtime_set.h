/* The runtimes of one process at one moment. A set never changes, so a sample keeps the one that it
 * was taken with. */
#pragma once

#include "agent/runtimes/common/runtime.h"

typedef struct {
    uint64_t serial;                             /* differs between sets */
    RuntimeProcess *by_kind[RUNTIME_KIND_COUNT]; /* NULL for those that it lacks */
} RuntimeSet;

/* A copy, with references of its own. NULL if `draft` has no runtime. */
RuntimeSet *runtime_set_new(const RuntimeSet *draft);

/* These take NULL. */
RuntimeSet *runtime_set_ref(RuntimeSet *set);
void runtime_set_unref(RuntimeSet *set);

/* Changes when words that were named may now mean something else. */
uint64_t runtime_set_epoch(const RuntimeSet *set);

/* The runtime whose own machine code has the word's address, or RUNTIME_NONE. */
enum runtime_kind runtime_set_find_code(const RuntimeSet *set, uint64_t word);
