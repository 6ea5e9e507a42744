/* Turns the frame words of a sample into a stack of named frames. It remembers the stacks that it
 * has built, and each of their callers, so a sample costs only the frames that are new. */
#pragma once

#include "agent/runtimes/runtimes.h"
#include "agent/sampler/binaries.h"
#include "agent/sampler/frame_gap.h"

typedef struct StackNamer StackNamer;

typedef struct {
    AddressSpace *space;
    const __u64 *words; /* leaf first */
    uint32_t count;
    enum truncation truncation;
    RuntimeSet *runtimes; /* or NULL */
    FrameTraits traits;   /* naming sets them */
} RawStack;

/* The arguments must outlive the result. */
StackNamer *stack_namer_new(Binaries *binaries, Symbolizer *symbolizer, Runtimes *runtimes);
void stack_namer_free(StackNamer *namer);

/* The table that stacks go into from now on; the caller keeps it alive. */
void stack_namer_set_table(StackNamer *namer, StackTable *table);

/* False if names are missing, which have then been asked for; with `impatient`, those frames go
 * without. A return address outside all code shows that the walk went astray: the stack is cut
 * there, and `raw->truncation` says so. */
bool stack_namer_name(StackNamer *namer, RawStack *raw, bool impatient, StackId *stack);
