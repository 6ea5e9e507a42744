/* What an instruction does to the flow of control and to the stack, for code that has no
 * call-frame information. */
#pragma once

#include "agent/elf/cursor.h"

#define DEPTH_UNKNOWN INT32_MIN

/* Distances below the CFA, in bytes, before an instruction runs. */
typedef struct {
    int32_t sp;        /* or DEPTH_UNKNOWN, as after alloca */
    int32_t fp;        /* where the frame pointer was last pointed; or DEPTH_UNKNOWN */
    int32_t saved_fp;  /* 0 while the register holds the caller's value */
    int32_t saved_ra;  /* likewise */
    int32_t ra_popped; /* 1 + the DWARF register that the return address was popped into, or 0 */
    int32_t is_root;   /* in the code that a thread starts with */
} FrameShape;

typedef enum {
    FLOW_NEXT,
    FLOW_PADDING,
    FLOW_CALL,   /* to `target`, if that is not 0 */
    FLOW_BRANCH, /* to `target`, or on */
    FLOW_JUMP,
    FLOW_INDIRECT_JUMP,
    FLOW_RETURN,
    FLOW_SIGNAL_RETURN, /* the whole trampoline that a signal handler returns to */
    FLOW_STOP,          /* a trap, or no instruction at all */
} Flow;

typedef struct {
    unsigned size; /* at least 1 */
    Flow flow;
    uint64_t target;
} Instruction;

/* Each decodes the start of `code`, which is at `address`, and applies it to `shape`. */
Instruction instruction_step_x86_64(Span code, uint64_t address, FrameShape *shape);
Instruction instruction_step_arm64(Span code, uint64_t address, FrameShape *shape);

/* Whether the next instruction is sure to be part of the same function. */
static inline bool flow_continues(Flow flow)
{
    return flow == FLOW_NEXT || flow == FLOW_PADDING || flow == FLOW_BRANCH;
}

/* The depth of a register after `bytes` are added to it. */
static inline int32_t depth_after_adding(int32_t depth, int64_t bytes)
{
    int64_t result = depth - bytes;
    return depth == DEPTH_UNKNOWN || result != (int32_t)result ? DEPTH_UNKNOWN : (int32_t)result;
}
