/* Unwinds native code by its tables, and follows the frame pointer through any frame that has no
 * rule. Each step_* moves the walk to the caller, or ends it and returns false. */
#pragma once

#include "bpf/native_rules.bpf.h"

enum generated_step {
    GENERATED_UNKNOWN, /* the code is not the runtime's */
    GENERATED_STEPPED,
    GENERATED_LOST,
};

/* The walker defines this. It is given each frame that is in no file, and if that is its runtime's,
 * records it and moves to its caller. */
static __always_inline enum generated_step step_generated(struct walk *walk);

/* For a runtime whose binary has such code, the walker defines this before it includes anything, as
 * the name of a global function. That does the same for each frame in a file that has no rule. */
#ifdef STEP_UNDESCRIBED
int STEP_UNDESCRIBED(void);
#else
#define STEP_UNDESCRIBED() GENERATED_UNKNOWN
#endif

static __always_inline bool end_walk(struct walk *walk, enum truncation reason)
{
    walk->sample.truncation = reason;
    return false;
}

/* The first doubt is the cause of whatever goes wrong later. */
static __always_inline void add_doubt(struct walk *walk, enum truncation reason)
{
    if (!walk->doubt)
        walk->doubt = reason;
}

static __always_inline bool give_up(struct walk *walk, enum truncation reason)
{
    add_doubt(walk, reason);
    return end_walk(walk, walk->doubt);
}

static __always_inline bool return_to(struct walk *walk, __u64 pc, __u64 sp, __u64 fp)
{
    if (walk->unreadable)
        return give_up(walk, TRUNCATED_UNREADABLE_STACK);
    pc = code_address(pc);
    if (!pc) /* how some runtimes end a stack; after a guess, it is more likely just a zero */
        return end_walk(walk, walk->doubt);
    if (WORD_KIND(pc))
        return give_up(walk, TRUNCATED_UNKNOWN_CODE);
    walk->pc = pc;
    walk->sp = sp;
    walk->fp = fp;
    walk->interrupted = walk->is_leaf = walk->chained = false;
    return true;
}

static __noinline bool step_out_of_signal(struct walk *walk)
{
    __u64 frame = walk->sp;
    __u64 fp = stack_word(walk, frame + SIGNAL_FRAME_FP);
    walk->lr = stack_word(walk, frame + SIGNAL_FRAME_LR);
    __u64 sp = stack_word(walk, frame + SIGNAL_FRAME_SP);
    __u64 pc = stack_word(walk, frame + SIGNAL_FRAME_PC);
    if (!return_to(walk, pc, sp, fp))
        return false;
    walk->interrupted = true;
    return true;
}

/* The trampolines of musl, Go and arm64's vDSO have no rule, but the frame under them is marked. */
static __always_inline bool at_signal_frame(struct walk *walk)
{
    bool marked = stack_word(walk, walk->sp + SIGNAL_FRAME_MARK) == SIGNAL_MARK;
    walk->unreadable = false;
    return marked;
}

/* The frame pointer may lead to a lower address: Go switches stacks in the middle of a chain. */
static __noinline bool step_by_frame_pointer(struct walk *walk, enum truncation doubt)
{
    add_doubt(walk, doubt);
    __u64 record = walk->fp;
    if (!record) {
        /* The ABI's end of a chain. In code that keeps no chain, it is just a register's value. */
        bool outermost = walk->chained && doubt == TRUNCATED_NO_UNWIND_INFO;
        return end_walk(walk, outermost ? STACK_COMPLETE : walk->doubt);
    }
    __u64 fp = stack_word(walk, record);
    __u64 pc = stack_word(walk, record + 8);
    if (fp == record)
        return end_walk(walk, walk->doubt);
    if (!return_to(walk, pc, record + 16, fp))
        return false;
    walk->chained = true;
    return true;
}

/* Hand-written leaves with no rule, such as glibc's clone and musl's memcpy, keep no frame. */
static __noinline bool step_out_of_bare_leaf(struct walk *walk)
{
    if (HAS_LINK_REGISTER)
        return false;
    __u64 pc = stack_word(walk, walk->sp);
    walk->unreadable = false;
    if (!pc || WORD_KIND(pc))
        return false;
    search_rule(pc - 1);
    if (walk->rule.kind == UNWIND_UNMAPPED)
        return false;
    add_doubt(walk, TRUNCATED_NO_UNWIND_INFO);
    return return_to(walk, pc, walk->sp + 8, walk->fp);
}

/* Old Go's nanotime keeps its SP in FP while on the thread's stack, and does not put FP back. Until
 * its caller returns, FP then points at the return address of whichever call that caller is in. */
static __noinline bool step_out_of_go_switch(struct walk *walk)
{
    __u64 pc = stack_word(walk, walk->fp);
    walk->unreadable = false;
    search_rule(pc - 1);
    return walk->rule.kind != UNWIND_UNMAPPED && return_to(walk, pc, walk->fp + 8, walk->fp);
}

/* Only the leaf's registers are known. The assembly that keeps its CFA in one mostly calls helpers
 * that leave it alone, so a caller takes the same value, as a guess. */
static __always_inline __u64 register_value(struct walk *walk)
{
    if (!walk->is_leaf)
        add_doubt(walk, TRUNCATED_UNSUPPORTED_RULE);
    __u64 index = register_index(walk->rule.reg);
    KEEP_IN_REGISTER(index);
    return index < REGISTER_COUNT ? walk->registers[index] : 0;
}

/* On the thread's stack, asmcgocall leaves the goroutine and how far down its own stack it was; or,
 * if it did not switch, 0 and the old SP. A goroutine starts with the bounds of its stack. */
static __always_inline __u64 goroutine_frame_pointer(struct walk *walk)
{
    if (walk->interrupted)
        return walk->fp;
    __u64 goroutine = stack_word(walk, walk->sp), saved = stack_word(walk, walk->sp + 8);
    return (goroutine ? stack_word(walk, goroutine + 8) - saved : saved) - 8;
}

/* For the rare kinds of rule. 0 if there is no plausible answer. */
static __noinline __u64 unusual_cfa(struct walk *walk)
{
    const struct unwind_rule *rule = &walk->rule;
    __u64 cfa = 0, above_sp = walk->sp + rule->cfa_offset;
    switch (rule->kind) {
    case UNWIND_PLT:
        return above_sp + ((__s64)(walk->pc & 15) >= rule->addend ? 8 : 0);
    case UNWIND_SP_INDIRECT:
        return stack_word(walk, above_sp) + rule->addend;
    case UNWIND_FP_INDIRECT:
        return stack_word(walk, walk->fp + rule->cfa_offset) + rule->addend;
    case UNWIND_GO_TO_C:
        return goroutine_frame_pointer(walk) + rule->cfa_offset;
    case UNWIND_SP_INDEXED:
        cfa = stack_word(walk, above_sp + 8 * register_value(walk)) + rule->addend;
        break;
    case UNWIND_REGISTER:
        cfa = register_value(walk) + rule->cfa_offset;
        break;
    }
    return cfa - walk->sp <= LARGEST_FRAME ? cfa : 0;
}

static __always_inline bool step_by_rule(struct walk *walk)
{
    const struct unwind_rule *rule = &walk->rule;
    __u64 cfa;
    if (!FRAME_RECORD_GIVES_SP && walk->chained && rule->fp_offset)
        cfa = walk->fp - rule->fp_offset; /* FP points at where the caller's is saved */
    else if (rule->kind == UNWIND_SP)
        cfa = walk->sp + rule->cfa_offset;
    else if (rule->kind == UNWIND_FP)
        cfa = walk->fp + rule->cfa_offset;
    else
        cfa = unusual_cfa(walk);
    if (!cfa || (!rule->ra_offset && !(HAS_LINK_REGISTER && walk->interrupted)))
        return step_by_frame_pointer(walk, TRUNCATED_UNSUPPORTED_RULE);

    __u64 fp = walk->fp;
    if (rule->kind == UNWIND_FP_INDIRECT)
        fp = stack_word(walk, fp);
    else if (rule->fp_offset)
        fp = stack_word(walk, cfa + rule->fp_offset);
    __u64 pc = rule->ra_offset ? stack_word(walk, cfa + rule->ra_offset) : walk->lr;
    return return_to(walk, pc, cfa, fp);
}

/* As in vfork, whose child writes over the stack that it shares. */
static __noinline bool step_by_register(struct walk *walk)
{
    __u64 cfa = walk->sp + walk->rule.cfa_offset;
    __u64 fp = walk->rule.fp_offset ? stack_word(walk, cfa + walk->rule.fp_offset) : walk->fp;
    return return_to(walk, register_value(walk), cfa, fp);
}

/* Records the walk's frame and moves to its caller. */
static __always_inline bool step_native(struct walk *walk)
{
    find_rule(walk, walk->pc - !walk->interrupted);
    __u8 kind = walk->rule.kind;
    if (kind == UNWIND_UNMAPPED || kind == UNWIND_NO_INFO) {
        enum generated_step step =
            kind == UNWIND_UNMAPPED ? step_generated(walk) : STEP_UNDESCRIBED();
        if (step != GENERATED_UNKNOWN)
            return step == GENERATED_STEPPED || give_up(walk, TRUNCATED_UNKNOWN_CODE);
    }
    if (kind == UNWIND_SIGNAL || (kind == UNWIND_NO_INFO && at_signal_frame(walk))) {
        push_word(walk, FRAME_WORD(WORD_INSTRUCTION, walk->pc)); /* no call precedes it */
        return step_out_of_signal(walk);
    }
    push_word(walk, FRAME_WORD(walk->interrupted, walk->pc));

    switch (kind) {
    case UNWIND_END:
        return end_walk(walk, STACK_COMPLETE);
    case UNWIND_NO_INFO:
        return (walk->interrupted && step_out_of_bare_leaf(walk)) ||
               step_by_frame_pointer(walk, TRUNCATED_NO_UNWIND_INFO);
    case UNWIND_GO_SWITCH:
        return step_out_of_go_switch(walk) || step_by_frame_pointer(walk, TRUNCATED_NO_UNWIND_INFO);
    case UNWIND_SP_LINKED:
        return walk->is_leaf ? step_by_register(walk)
                             : step_by_frame_pointer(walk, TRUNCATED_UNSUPPORTED_RULE);
    case UNWIND_UNMAPPED:
        walk->strayed = true;
        return step_by_frame_pointer(walk, TRUNCATED_UNKNOWN_CODE);
    case UNWIND_PENDING:
        return step_by_frame_pointer(walk, TRUNCATED_TABLE_PENDING);
    default:
        return step_by_rule(walk);
    }
}

_Static_assert(WORD_INSTRUCTION == true && WORD_RETURN_ADDRESS == false, "see step_native");

__noinline int unwind_frame(void)
{
    struct walk *walk = this_walk();
    return walk && step_native(walk);
}

static __always_inline void unwind_with_tables(struct walk *walk)
{
    if (!walk->code.serial)
        walk->doubt = TRUNCATED_NEW_PROCESS;
    walk->sample.truncation = TRUNCATED_TOO_DEEP; /* unless a step ends the walk */
    REPEAT(MAX_USER_FRAMES, unwind_frame());
}
