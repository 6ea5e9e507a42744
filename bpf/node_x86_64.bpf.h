/* What V8's instructions say about a frame on x86-64. */
#pragma once

#include "bpf/node_frames.bpf.h"

/* Where the interpreter keeps them: r12 and r9. */
enum {
    REGISTER_V8_BYTECODE = 3,
    REGISTER_V8_OFFSET = 8,
};

#define NODE_RETURN_GUESSES 2

/* Moves to the caller if the instruction shows that the function has no frame yet, or any more. */
static __always_inline bool node_leave_bare(struct walk *walk)
{
    __u32 next = user_word(walk->pc);
    __u64 at = walk->sp;
    bool pushes_fp = next == 0xe5894855 || next == 0xec8b4855; /* push %rbp; mov %rsp, %rbp */
    bool sets_fp = (next & 0xffffff) == 0xe58948 || (next & 0xffffff) == 0xec8b48;
    bool returns = (next & 0xfe) == 0xc2;
    if (sets_fp && stack_word(walk, at) == walk->fp)
        at += 8;
    else if (!pushes_fp && !returns)
        return false;
    walk->lr = stack_word(walk, at);
    walk->sp = at + 8;
    return true;
}

/* Whether the leaf has set FP and has yet to fill in the two words below it. */
static __always_inline bool node_frame_is_empty(const struct walk *walk)
{
    return walk->fp - walk->sp < 16;
}

/* Where code with no frame may return to, or 0. It has pushed at most one word. */
static __always_inline __u64 node_guess_return(struct walk *walk, int guess)
{
    __u64 address = stack_word(walk, walk->sp + 8ULL * guess);
    walk->unreadable = false;
    if (address >> 47 || address < PAGE_BYTES)
        return 0;
    __u64 before = user_word(address - 8);
    bool direct = (__u8)(before >> 24) == 0xe8;
    bool by_register = (before >> 48 & 0xf8ff) == 0xd0ff;
    bool by_table = (before >> 8 & 0xffffff) == 0x95ff41 || (before >> 32 & 0xffffff) == 0x55ff41;
    return direct || by_register || by_table ? address : 0;
}
