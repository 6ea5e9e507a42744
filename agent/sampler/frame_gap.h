/* Whether a stack shows the application's own code and, if not, why. */
#pragma once

#include "agent/runtimes/runtime_set.h"
#include "agent/sampler/sample.h"

/* What some frames have among them. All zeros for none. */
typedef struct {
    bool runtime_name : 1; /* a runtime or a perf map named one */
    bool unread : 1;       /* one is a runtime's, and could not be read */
    bool native_name : 1;  /* one is named, in a binary that is not among the system's libraries */
    bool stripped : 1;     /* one in such a binary is not */
    bool generated : 1;    /* one in generated code is not */
    uint8_t runtime;       /* the runtime_kind of the innermost that is in a runtime's own code */
} FrameTraits;

/* Adds the leaf of `stack`, which is native code in the file at `path`. */
void frame_traits_add_native(FrameTraits *traits, const StackTable *table, StackId stack,
                             const char *path);

/* Adds the leaf of `stack`, which a runtime or a perf map has pushed. */
void frame_traits_add_runtimes(FrameTraits *traits, const StackTable *table, StackId stack);

/* `runtimes` may be NULL. */
FrameGap frame_gap_of(FrameTraits traits, const RuntimeSet *runtimes, enum truncation truncation,
                      StackTable *table, StackId stack);

/* As in the metrics' `reason` label. */
const char *truncation_name(enum truncation reason);
