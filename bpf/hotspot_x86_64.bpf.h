/* Knows the instructions with which HotSpot builds and removes frames on x86-64
 * (macroAssembler_x86.cpp, interp_masm_x86.cpp). They are written here as little-endian numbers. */
#pragma once

#include "bpf/hotspot_walk.bpf.h"

/* The interpreter's registers, as indexes into struct pt_regs. */
enum {
    REGISTER_BYTECODE = 2,       /* r13; on return, the return address */
    REGISTER_METHOD = 5,         /* rbx, on entry; on return, the caller's SP */
    REGISTER_RETURN_ADDRESS = 10 /* rax, while the entry makes room for the locals */
};

/* With no more than this below the saved position, an interpreted frame may be unfinished. */
#define INTERPRETER_UNFILLED_BYTES 0

enum {
    X86_PUSH_RAX = 0x50,
    X86_PUSH_FP = 0x55,
    X86_POP_RAX = 0x58,
    X86_POP_FP = 0x5d,
    X86_RETURN = 0xc3,
    X86_LEAVE = 0xc9,
    X86_CALL = 0xe8,
    X86_JUMP = 0xe9,
    X86_SHORT_JUMP = 0xeb,
    X86_TEST_GLOBAL = 0x0585,
    X86_JUMP_IF_UNEQUAL = 0x850f,
    X86_JUMP_IF_ABOVE = 0x870f,
    X86_LOAD_CONSTANT_R10 = 0xba49,
    X86_JUMP_TO_RCX = 0xe1ff,
    X86_COPY_SP_TO_R13 = 0xec8b4c,
    X86_ADDRESS_TO_R13 = 0x6c8d4c,
    X86_TEST_R10 = 0x028541,
    X86_LOAD_R10_FROM_THREAD = 0x978b4d,
    X86_BANG = 0x248489,
    X86_POLL = 0xa73b49,
    X86_SHORT_POLL = 0x673b49,
    X86_COPY_SP = 0xec8b48,
    X86_LOWER_SP = 0xec8148,
    X86_SHORT_LOWER_SP = 0xec8348,
    X86_RAISE_SP = 0xc48148,
    X86_SHORT_RAISE_SP = 0xc48348,
    X86_STORE_BYTE_IN_THREAD = 0x87c641,
    X86_TEST_IN_THREAD = 0x47f641,
    X86_COMPARE_IN_THREAD = 0x7f8149,
    X86_SHORT_COMPARE_IN_THREAD = 0x7f8349,
    X86_STORE_RAX_AT_SP = 0x24048948,
    X86_SAVE_FP = 0x24ac8948,
    X86_SHORT_SAVE_FP = 0x246c8948,
};

#define X86_ALIGN_SP 0xf0e48348U
#define X86_POP_R13_RESTORE_SP 0xe38b485d41ULL
#define LOW_BYTES(word, count) ((word) & ((1ULL << 8 * (count)) - 1))

/* An adapter takes the return address off the stack while it moves SP. True if the leaf has. */
__noinline int return_is_in_rax(void)
{
    const struct walk *walk = this_walk();
    const struct hotspot_scratch *scratch = this_hotspot();
    if (!walk || !scratch || !walk->is_leaf ||
        !in_code_cache(&scratch->jvm, walk->registers[REGISTER_RETURN_ADDRESS]))
        return false;
    __u64 code[2] = {};
    read_user(code, sizeof code, walk->pc - 8);
    __u64 before = code[0], here = code[1];
    __u32 three = LOW_BYTES(here, 3);
    return (__u8)here == X86_PUSH_RAX || (__u32)here == X86_STORE_RAX_AT_SP ||
           (__u32)here == X86_ALIGN_SP || three == X86_COPY_SP_TO_R13 ||
           ((three == X86_LOWER_SP || three == X86_SHORT_LOWER_SP) &&
            (before >> 56 == X86_POP_RAX || before >> 40 == X86_COPY_SP_TO_R13));
}

/* The return address while the interpreter's entry has yet to set FP. */
static __always_inline __u64 return_on_entry(struct walk *walk, const struct hotspot_process *jvm)
{
    __u64 pc = stack_word(walk, walk->sp);
    if (!in_code_cache(jvm, pc) || return_is_in_rax())
        pc = walk->registers[REGISTER_RETURN_ADDRESS];
    return in_code_cache(jvm, pc) ? pc : stack_word(walk, walk->sp + 8);
}

static __always_inline bool entry_has_set_fp(struct walk *walk, __u64 caller_sp)
{
    return walk->fp - walk->sp < caller_sp - walk->sp;
}

/* Whether this is the part of an adapter that has put SP in r13, and goes on to the interpreter. */
__noinline int adapter_has_passed_sp(__u64 pc)
{
    struct hotspot_scratch *scratch = this_hotspot();
    if (!scratch || read_user(scratch->code, sizeof scratch->code, pc - CODE_AHEAD_BYTES))
        return false;
    _Pragma("nounroll") for (int at = CODE_AHEAD_BYTES - 2; at >= 0; at--)
    {
        const __u8 *code = &scratch->code[at];
        __u32 three = code[0] | code[1] << 8 | code[2] << 16;
        if ((__u16)three == X86_JUMP_TO_RCX)
            return false;
        if (three == X86_COPY_SP_TO_R13 || three == X86_ADDRESS_TO_R13)
            return true;
    }
    return false;
}

/* Moves to the caller if the interpreter has removed the leaf's frame, and is about to go there. */
__noinline int finish_interpreters_return(void)
{
    struct walk *walk = this_walk();
    const struct hotspot_scratch *scratch = this_hotspot();
    if (!walk || !scratch)
        return false;
    __u64 pc = walk->registers[REGISTER_BYTECODE], sp = walk->registers[REGISTER_METHOD];
    if (sp - walk->sp > LARGEST_JAVA_FRAME)
        return false;
    __u64 code[2] = {};
    read_user(code, sizeof code, walk->pc);
    __u64 next = LOW_BYTES(code[0], 3) == X86_STORE_BYTE_IN_THREAD ? code[1] : code[0];
    if (LOW_BYTES(next, 5) == X86_POP_R13_RESTORE_SP)
        pc = stack_word(walk, walk->sp);
    return in_code_cache(&scratch->jvm, pc) && move_to_caller(walk, pc, sp, walk->fp);
}

/* A return checks for a safepoint once its frame has gone, in a way that depends on the version. */
static __always_inline bool polls_on_return(__u64 before, __u64 here, __u64 later)
{
    const __u32 test_and_return = X86_RETURN << 24 | X86_TEST_R10;
    __u32 two = LOW_BYTES(here, 2), three = LOW_BYTES(here, 3);
    return three == X86_POLL || three == X86_SHORT_POLL ||
           (two == X86_JUMP_IF_ABOVE && (LOW_BYTES(before >> 8, 3) == X86_POLL ||
                                         LOW_BYTES(before >> 32, 3) == X86_SHORT_POLL)) ||
           (two == X86_TEST_GLOBAL && (__u8)(here >> 48) == X86_RETURN) ||
           (__u32)here == test_and_return ||
           (two == X86_LOAD_CONSTANT_R10 && (__u32)(later >> 16) == test_and_return) ||
           (three == X86_LOAD_R10_FROM_THREAD &&
            (__u32)(later << 8 | here >> 56) == test_and_return);
}

static __always_inline bool branches_or_returns(__u64 code)
{
    return LOW_BYTES(code, 2) == X86_JUMP_IF_UNEQUAL && (__u8)(code >> 48) == X86_RETURN;
}

/* That of a native method checks for an exception, and in new versions first for a safepoint. */
static __always_inline bool checks_on_return(__u64 before, __u64 here, __u64 later)
{
    const __u32 leave_and_test = (__u32)X86_TEST_IN_THREAD << 8 | X86_LEAVE;
    __u32 three = LOW_BYTES(here, 3);
    return (__u32)(here << 8 | before >> 56) == leave_and_test ||
           (__u32)(before >> 16) == leave_and_test || branches_or_returns(here) ||
           (three == X86_COMPARE_IN_THREAD && branches_or_returns(later)) ||
           (three == X86_SHORT_COMPARE_IN_THREAD && branches_or_returns(later << 24 | here >> 40));
}

/* True if the walk's instruction builds or removes a frame, whose shape is then set. */
static __always_inline bool at_frame_edge(const struct walk *walk, struct hotspot_scratch *scratch)
{
    __u64 code[3] = {};
    read_user(code, sizeof code, walk->pc - 8);
    __u64 before = code[0], here = code[1];
    __u8 first = here, last = before >> 56;
    __u32 three = LOW_BYTES(here, 3);
    bool lowers_sp = three == X86_LOWER_SP || three == X86_SHORT_LOWER_SP;
    bool saves_fp = (__u32)here == X86_SAVE_FP || (__u32)here == X86_SHORT_SAVE_FP;

    if (three == X86_BANG || first == X86_PUSH_FP || first == X86_RETURN ||
        polls_on_return(before, here, code[2]) || checks_on_return(before, here, code[2]) ||
        (first == X86_JUMP && (last == X86_POP_FP || last == X86_LEAVE)))
        scratch->shape = NO_JAVA_FRAME;
    else if (first == X86_POP_FP || three == X86_COPY_SP ||
             (lowers_sp && (last == X86_PUSH_FP || before >> 40 == X86_COPY_SP)))
        scratch->shape = (struct java_frame_shape){16, true, true};
    else if (saves_fp && (LOW_BYTES(before >> 8, 3) == X86_LOWER_SP ||
                          LOW_BYTES(before >> 32, 3) == X86_SHORT_LOWER_SP))
        scratch->shape = (struct java_frame_shape){scratch->frame_size, false, true};
    else
        return false;
    return true;
}

/* The barriers of the collectors save registers below the frame, around their calls. This finds
 * the instruction that gives that room back, short of any jump, and returns its size. */
__noinline __u64 spilled_bytes(__u64 pc)
{
    struct hotspot_scratch *scratch = this_hotspot();
    if (!scratch || read_user(scratch->code, sizeof scratch->code, pc))
        return 0;
    _Pragma("nounroll") for (int at = 0; at < CODE_AHEAD_BYTES; at++)
    {
        const __u8 *code = &scratch->code[at];
        if (code[0] == X86_JUMP || code[0] == X86_SHORT_JUMP || code[0] == X86_RETURN)
            return 0;
        __u32 three = code[0] | code[1] << 8 | code[2] << 16;
        if (three == X86_LOWER_SP || three == X86_SHORT_LOWER_SP)
            return 0;
        if (three == X86_SHORT_RAISE_SP)
            return code[4] == X86_POP_FP ? 0 : code[3];
        if (three == X86_RAISE_SP)
            return code[7] == X86_POP_FP ? 0 : code[3] | code[4] << 8;
    }
    return 0;
}

/* Corrects the shape of a compiled method's frame, which starts as the usual one. */
__noinline int measure_java_frame(void)
{
    const struct walk *walk = this_walk();
    struct hotspot_scratch *scratch = this_hotspot();
    if (walk && scratch && !(walk->interrupted && at_frame_edge(walk, scratch)))
        scratch->shape.height += spilled_bytes(walk->pc);
    return 0;
}

/* For a stub that has only pushed a few registers. Its return address follows a call of it. */
static __always_inline bool leave_after_pushes(struct walk *walk,
                                               const struct hotspot_scratch *scratch)
{
    for (int pushed = 1; pushed <= MAX_PUSHED_WORDS; pushed++) {
        __u64 slot = walk->sp + 8ULL * pushed, pc = stack_word(walk, slot);
        if (slot - 8 == walk->fp)
            return false;
        __u64 call = in_code_cache(&scratch->jvm, pc) ? user_word(pc - 5) : 0;
        __u64 target = pc + (__s32)(call >> 8);
        if ((__u8)call == X86_CALL && target > scratch->blob_address && target < walk->pc)
            return try_java_caller(slot + 8, false, true);
    }
    return false;
}

/* A stub has a frame of a stated size, or one that hangs from FP, or none. */
__noinline int leave_java_stub(void)
{
    struct walk *walk = this_walk();
    struct hotspot_scratch *scratch = this_hotspot();
    if (!walk || !scratch)
        return false;
    __u64 sp = walk->sp, frame = walk->fp, size = scratch->frame_size;
    if (return_is_in_rax())
        return move_to_caller(walk, walk->registers[REGISTER_RETURN_ADDRESS], sp, frame);
    if (walk->interrupted) {
        if (!at_frame_edge(walk, scratch))
            scratch->shape = NO_JAVA_FRAME;
        if (try_java_shape(walk, &scratch->shape) || leave_after_pushes(walk, scratch) ||
            (frame - sp < size && try_java_caller(frame + 16, true, true)))
            return true;
    }
    if (size &&
        (try_java_caller(sp + size, true, true) || try_java_caller(sp + size + 8, true, true)))
        return true;
    if ((walk->interrupted && try_native_caller(walk, stack_word(walk, sp), sp + 8, frame)) ||
        try_java_caller(frame + 16, true, true))
        return true;

    /* The barrier at a method's entry keeps a word of ones under its return address. */
    if (stack_word(walk, frame + 8) != ~0ULL || !try_java_caller(frame + 24, false, true))
        return false;
    walk->fp = stack_word(walk, frame);
    return true;
}
