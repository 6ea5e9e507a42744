/* Works out the shape of a HotSpot frame on arm64, by following what the next few instructions do
 * to SP and to the frame record (macroAssembler_aarch64.cpp, interp_masm_aarch64.cpp). */
#pragma once

#include "bpf/hotspot_methods.bpf.h"

enum {
    REGISTER_SCRATCH = 9,        /* on return from the interpreter, the caller's SP, at first */
    REGISTER_METHOD = 12,        /* on entry to the interpreter */
    REGISTER_EXPRESSION_SP = 20, /* on return, the caller's SP */
    REGISTER_BYTECODE = 22,
    REGISTER_LOCALS = 24,
};

/* With no more than this below the saved position, an interpreted frame may be unfinished. */
#define INTERPRETER_UNFILLED_BYTES 8

#define ARM_RETURN 0xd65f03c0
#define ARM_COPY_SP 0x910003e0 /* to the register in the low bits */
#define ARM_COPY_SP_TO_FP 0x910003fd
#define ARM_COPY_FP_TO_SP 0x910003bf
#define ARM_COPY_SCRATCH_TO_EXPRESSION_SP 0xaa0903f4
#define ARM_ALIGN_EXPRESSION_SP_TO_SP 0x927cee9f

#define ARM_IS(instruction, mask, bits) (((instruction) & (mask)) == (bits))
#define ARM_IS_CALL(each)                                                                          \
    (ARM_IS(each, 0xfc000000, 0x94000000) || ARM_IS(each, 0xfffffc1f, 0xd63f0000))
#define ARM_IS_JUMP(each)                                                                          \
    (ARM_IS(each, 0xfc000000, 0x14000000) || ARM_IS(each, 0xfffffc1f, 0xd61f0000))
#define ARM_BRANCHES_AHEAD(each)                                                                   \
    (ARM_IS(each, 0x7e800000, 0x34000000) || ARM_IS(each, 0xff800010, 0x54000000))
#define ARM_POINTS_X8_BACK(each) ARM_IS(each, 0x9f80001f, 0x10800008) /* adr */
#define ARM_STORES_X8_IN_THREAD(each) ARM_IS(each, 0xffc003ff, 0xf9000388)
#define ARM_IS_TRAP(each) (!((each) >> 16) || (each) >> 24 == 0xd4)
#define ARM_SAVES_RECORD(each) ARM_IS(each, 0xfe407fff, 0xa8007bfd) /* stp x29, x30, [sp...] */
#define ARM_LOADS_RECORD(each) ARM_IS(each, 0xfe407fff, 0xa8407bfd)

/* The return address while the interpreter's entry has yet to set FP. */
static __always_inline __u64 return_on_entry(struct walk *walk, const struct hotspot_process *jvm)
{
    return code_address(walk->lr);
}

/* The entry points a register at the locals, which are above its own frame and below its caller's.
 */
static __always_inline bool entry_has_set_fp(struct walk *walk, __u64 caller_sp)
{
    return walk->registers[REGISTER_LOCALS] - walk->fp < LARGEST_JAVA_FRAME &&
           user_word(walk->fp + INTERPRETER_METHOD) == walk->registers[REGISTER_METHOD];
}

/* Whether this is the part of an adapter that has copied SP, and goes on to the interpreter. */
__noinline int adapter_has_passed_sp(__u64 pc)
{
    struct hotspot_scratch *scratch = this_hotspot();
    if (!scratch || read_user(scratch->instructions, CODE_AHEAD_BYTES, pc - CODE_AHEAD_BYTES))
        return false;
    _Pragma("nounroll") for (int at = CODE_AHEAD_BYTES / sizeof(__u32) - 1; at >= 0; at--)
    {
        __u32 each = scratch->instructions[at];
        if (ARM_IS_JUMP(each) || each == ARM_RETURN)
            return false;
        if (each == (ARM_COPY_SP | scratch->jvm.layout.caller_sp_register))
            return true;
    }
    return false;
}

/* The offset in a load or store of a pair of registers. */
static __always_inline __s64 pair_offset(__u32 instruction)
{
    __u32 kind = instruction >> 30;
    __u32 scale = 2 + (instruction & 1 << 26 ? kind : kind >> 1);
    return ((__s32)(instruction << 10) >> 25) * (1 << scale);
}

/* What an instruction adds to SP. */
__noinline __s64 change_of_sp(__u32 instruction)
{
    if (ARM_IS(instruction, 0xbf8003ff, 0x910003ff)) { /* add or sub sp, sp, #constant */
        __s64 amount = (instruction >> 10 & 0xfff) << (instruction & 1 << 22 ? 12 : 0);
        return instruction & 1 << 30 ? -amount : amount;
    }
    if (ARM_IS(instruction, 0x3a8003e0, 0x288003e0)) /* a pair, with SP written back */
        return pair_offset(instruction);
    if (ARM_IS(instruction, 0x3b2007e0, 0x380007e0)) /* one register, likewise */
        return (__s32)(instruction << 11) >> 23;
    if (ARM_IS(instruction, 0xbfbf03e0, 0x0c9f03e0)) { /* one to four vector registers, likewise */
        const __u64 count_by_opcode = 0x20213030404;
        __u32 count = count_by_opcode >> (instruction >> 12 & 15) * 4 & 7;
        return (__s64)count * (instruction & 1 << 30 ? 16 : 8);
    }
    return 0;
}

/* For a frame that is being built or removed. Returns false, to end the search. */
static __always_inline bool settle_shape(struct hotspot_scratch *scratch, __u64 height,
                                         bool has_record)
{
    scratch->shape = (struct java_frame_shape){height, has_record, has_record};
    return false;
}

/* Takes the next instruction into account, and returns whether to go on. The body of a method
 * gives back whatever it pushes, so the highest that SP gets is where the frame's fixed part is. */
__noinline int follow_instruction(void)
{
    struct hotspot_scratch *scratch = this_hotspot();
    if (!scratch)
        return false;
    struct code_ahead *ahead = &scratch->ahead;
    __u32 next = scratch->instructions[ahead->count++ % (CODE_AHEAD_BYTES / sizeof next)];
    __s64 change = change_of_sp(next);
    if (ARM_SAVES_RECORD(next) && !ahead->called)
        return settle_shape(scratch, ahead->sp + pair_offset(next) + 16, false);
    if (ARM_LOADS_RECORD(next)) {
        scratch->shape.height = ahead->sp + (change ? 0 : pair_offset(next)) + 16;
        scratch->shape.whole = scratch->shape.height >= scratch->frame_size;
        return false;
    }
    if (next == ARM_RETURN && !ahead->called)
        return settle_shape(scratch, ahead->sp, false);
    if (!scratch->frame_size && ARM_BRANCHES_AHEAD(next)) { /* which skips a stub's slow path */
        ahead->start += (ahead->count - 1 + (next >> 5 & 0x7ffff)) * sizeof next;
        ahead->count = 0;
        return !read_user(scratch->instructions, sizeof scratch->instructions, ahead->start);
    }
    ahead->called |= ARM_IS_CALL(next);
    ahead->sp += change;
    if (ahead->sp + (__s64)scratch->frame_size > (__s64)scratch->shape.height)
        scratch->shape.height = ahead->sp + scratch->frame_size;
    return !ARM_IS_JUMP(next) && !ARM_IS_TRAP(next) && next != ARM_RETURN &&
           next != ARM_COPY_FP_TO_SP;
}

/* A return that finds a safepoint pending goes to a few instructions that note its address. */
static __always_inline bool stops_on_return(const __u32 *code, __u64 pc)
{
    return (ARM_POINTS_X8_BACK(code[1]) && ARM_STORES_X8_IN_THREAD(code[2])) ||
           (ARM_POINTS_X8_BACK(code[0]) && ARM_STORES_X8_IN_THREAD(code[1])) ||
           (ARM_STORES_X8_IN_THREAD(code[0]) && ARM_POINTS_X8_BACK((__u32)user_word(pc - 8)));
}

/* Corrects the shape of a frame, which starts as the usual one. */
__noinline int measure_java_frame(void)
{
    const struct walk *walk = this_walk();
    struct hotspot_scratch *scratch = this_hotspot();
    if (!walk || !scratch)
        return 0;
    scratch->ahead = (struct code_ahead){0, walk->pc - sizeof(__u32), 1, !walk->interrupted};
    read_user(scratch->instructions, sizeof scratch->instructions, scratch->ahead.start);

    if (walk->interrupted && stops_on_return(scratch->instructions, walk->pc))
        return settle_shape(scratch, 0, false);

    /* A large frame, and that of a native method, start with the record. */
    __u32 last = scratch->instructions[0], next = scratch->instructions[1];
    if (walk->interrupted &&
        ((ARM_SAVES_RECORD(last) && change_of_sp(last)) || last == ARM_COPY_SP_TO_FP) &&
        (next == ARM_COPY_SP_TO_FP || 16 - change_of_sp(next) == (__s64)scratch->frame_size))
        return settle_shape(scratch, 16, true);
    REPEAT(CODE_AHEAD_BYTES / sizeof(__u32) - 1, follow_instruction());
    return 0;
}

/* Moves to the caller if the interpreter has removed the leaf's frame, and is about to go there. */
__noinline int finish_interpreters_return(void)
{
    struct walk *walk = this_walk();
    const struct hotspot_scratch *scratch = this_hotspot();
    if (!walk || !scratch)
        return false;
    __u32 code[5] = {};
    read_user(code, sizeof code, walk->pc);
    __u64 sp = walk->sp, expression_sp = walk->registers[REGISTER_EXPRESSION_SP];
    __u64 link = code_address(walk->lr);
    for (int i = 0; i < 5 && !ARM_LOADS_RECORD(code[i]) && !ARM_IS_JUMP(code[i]); i++) {
        if (code[i] == ARM_COPY_SCRATCH_TO_EXPRESSION_SP)
            expression_sp = walk->registers[REGISTER_SCRATCH];
        if (code[i] == ARM_ALIGN_EXPRESSION_SP_TO_SP)
            sp = expression_sp & ~15ULL;
        if (code[i] == ARM_RETURN)
            return in_code_cache(&scratch->jvm, link) && move_to_caller(walk, link, sp, walk->fp);
    }
    return false;
}

/* A stub has a frame of a stated size, or one that hangs from FP, or none. Until it makes a call
 * of its own, the return address is also in LR. */
__noinline int leave_java_stub(void)
{
    struct walk *walk = this_walk();
    struct hotspot_scratch *scratch = this_hotspot();
    if (!walk || !scratch)
        return false;
    __u64 record = walk->fp, size = scratch->frame_size, link = code_address(walk->lr);
    scratch->shape = (struct java_frame_shape){size, true, true, true};
    measure_java_frame();
    if (walk->interrupted) {
        if (!scratch->shape.whole && try_java_shape(walk, &scratch->shape))
            return true;
        bool has_record = record - walk->sp < STACK_WINDOW_BYTES &&
                          code_address(stack_word(walk, record + 8)) == link;
        if (has_record)
            return try_java_caller(record + 16, true, true);
        if (!size && find_blob(link) != scratch->blob_address &&
            (try_java_caller(walk->sp + scratch->shape.height, false, false) ||
             try_native_caller(walk, link, walk->sp, record)))
            return true;
    }
    return (size && record - walk->sp >= size && try_java_shape(walk, &scratch->shape)) ||
           try_java_caller(record + 16, true, true) ||
           (size && try_java_shape(walk, &scratch->shape));
}
