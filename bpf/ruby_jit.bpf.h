/* Crosses the code that YJIT and ZJIT generate, and leaves it out: both keep Ruby's own stack of
 * frames up to date.
 *
 * YJIT's methods jump to each other, so all the code that the interpreter has called shares one
 * small native frame. ZJIT's call each other, and keep frame pointers. */
#pragma once

#include "bpf/ruby_walk.bpf.h"
#include "bpf/unwind_native.bpf.h"

static __always_inline bool ruby_has_code(const struct ruby_process *process, __u64 address)
{
    return code_address(address) - process->code_start < process->code_size;
}

static __always_inline enum generated_step ruby_return(struct walk *walk, __u64 pc, __u64 sp,
                                                       __u64 fp)
{
    walk->strayed = true; /* a library that the agent has yet to meet can look the same */
    return return_to(walk, pc, sp, fp) ? GENERATED_STEPPED : GENERATED_LOST;
}

#ifdef __TARGET_ARCH_arm64

#define RUBY_SAVE_FRAME 0xa9bf7bfd     /* stp x29, x30, [sp, -16]! */
#define RUBY_POINT_AT_FRAME 0x910003fd /* mov x29, sp */
#define RUBY_RETURN 0xd65f03c0

static __always_inline enum generated_step
ruby_leave_generated(struct walk *walk, const struct ruby_process *process, bool under_zjit)
{
    __u32 next = walk->interrupted ? user_word(walk->pc & ~7ULL) >> (walk->pc & 4) * 8 : 0;
    __u64 pc = walk->lr, sp = walk->sp, fp = walk->fp;
    if (next != RUBY_SAVE_FRAME && next != RUBY_RETURN) {
        __u64 record = next == RUBY_POINT_AT_FRAME ? sp : fp;
        fp = stack_word(walk, record);
        pc = stack_word(walk, record + 8);
        sp = record + 16;
    }
    if (!walk->unreadable && (under_zjit || ruby_has_code(process, pc)))
        return ruby_return(walk, pc, sp, fp);
    walk->unreadable = false;
    return GENERATED_UNKNOWN;
}

#else

/* The frame has three saved registers, and at times a frame pointer or up to ten more values. */
#define RUBY_JIT_FRAME_WORDS 20

#define RUBY_PUSH_FP 0x55
#define RUBY_POINT_AT_FRAME 0xe58948 /* mov %rsp, %rbp */
#define RUBY_RETURN 0xc3

/* Whether `address` follows a call through a register or a short offset from one. A saved register
 * can hold the address of any of the interpreter's instructions. */
__noinline int ruby_follows_call(__u64 address)
{
    __u8 code[3];
    if (read_user(code, sizeof code, address - sizeof code))
        return true; /* a forked child that has yet to run that page */
    return (code[1] == 0xff && (code[2] & 0x38) == 0x10) ||
           (code[0] == 0xff && (code[1] & 0xf8) == 0x50);
}

/* The number of words between SP and the return address, or -1. */
__noinline int ruby_find_return(__u64 code_start, __u64 code_size)
{
    struct walk *walk = this_walk();
    if (!walk)
        return -1;
#pragma nounroll
    for (int index = 0; index < RUBY_JIT_FRAME_WORDS; index++) {
        __u64 word = stack_word(walk, walk->sp + index * sizeof(__u64));
        if (word - code_start < code_size && ruby_follows_call(word))
            return index;
    }
    walk->unreadable = false;
    return -1;
}

static __always_inline enum generated_step
ruby_leave_generated(struct walk *walk, const struct ruby_process *process, bool under_zjit)
{
    __u64 record = walk->fp; /* where the caller's FP is, or would be */
    bool saved_fp = true;
    if (under_zjit) {
        __u32 next = 0;
        if (walk->interrupted)
            read_user(&next, 3, walk->pc);
        saved_fp = (__u8)next != RUBY_PUSH_FP && (__u8)next != RUBY_RETURN;
        if (!saved_fp || next == RUBY_POINT_AT_FRAME)
            record = walk->sp - (saved_fp ? 0 : 8);
    } else {
        int words = ruby_find_return(process->code_start, process->code_size);
        if (words < 0)
            return GENERATED_UNKNOWN;
        record = walk->sp + (words - 1) * sizeof(__u64);
        saved_fp = walk->fp == record; /* under --yjit-perf */
    }
    __u64 fp = saved_fp ? stack_word(walk, record) : walk->fp;
    return ruby_return(walk, stack_word(walk, record + 8), record + 16, fp);
}

#endif

/* An enum generated_step. */
__noinline int step_ruby_jit(void)
{
    struct walk *walk = this_walk();
    const struct ruby_process *process = walk ? ruby_process(walk) : NULL;
    if (!process)
        return GENERATED_UNKNOWN;
    return ruby_leave_generated(walk, process,
                                process->zjit_switch && user_word(process->zjit_switch));
}
