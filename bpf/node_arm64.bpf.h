/* What V8's instructions say about a frame on arm64. */
#pragma once

#include "bpf/node_frames.bpf.h"

/* Where the interpreter keeps them. */
enum {
    REGISTER_V8_BYTECODE = 20,
    REGISTER_V8_OFFSET = 19,
};

#define NODE_RETURN_GUESSES 1

#define ARM64_RET 0xd65f03c0
#define ARM64_PUSH_RECORD 0xa9bf7bfd /* stp fp, lr, [sp, #-16]! */
#define ARM64_SET_FP 0x910003fd      /* mov fp, sp */

/* Moves to the caller if the instruction shows that the function has no frame yet, or any more. */
static __always_inline bool node_leave_bare(struct walk *walk)
{
    __u64 both = user_word(walk->pc - 4);
    __u32 last = both, next = both >> 32;
    if (next == ARM64_SET_FP && last == ARM64_PUSH_RECORD)
        walk->sp += 16;
    else if (next != ARM64_RET && next != ARM64_PUSH_RECORD)
        return false;
    return true;
}

/* Whether the leaf has set FP and has yet to fill in the two words below it. Four registers are
 * pushed from the lowest, so the next instruction may still be `stp _, _, [sp, #16]`. */
static __always_inline bool node_frame_is_empty(const struct walk *walk)
{
    __u64 height = walk->fp - walk->sp;
    return height < 16 || (height == 32 && (user_word(walk->pc) & 0xffff83e0) == 0xa90103e0);
}

/* Where code with no frame may return to. */
static __always_inline __u64 node_guess_return(struct walk *walk, int guess)
{
    return code_address(walk->lr);
}
