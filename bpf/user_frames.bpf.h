/* The part of a walker that is the same at every stage, and in a replay. */
#pragma once

#include "bpf/walk.bpf.h"

/* The walker defines this. It pushes the frames from the walk's leaf up, and sets the sample's
 * truncation. */
static __always_inline void unwind(void *context, struct walk *walk);

/* False if the task has no user stack that the agent can name. */
static __always_inline bool add_user_frames(void *context, struct walk *walk)
{
    rewind_walk(walk);
    if (!walk->has_user_stack || !walk->pc) /* io_uring's workers never enter user space */
        return false;
    if (!walk->sample.header.pid) {
        walk->sample.truncation = TRUNCATED_HIDDEN_PROCESS;
        return false;
    }
    if (is_32_bit(walk->registers)) {
        push_word(walk, FRAME_WORD(WORD_INSTRUCTION, walk->pc));
        walk->sample.truncation = TRUNCATED_32_BIT;
    } else {
        unwind(context, walk);
    }
    return true;
}
