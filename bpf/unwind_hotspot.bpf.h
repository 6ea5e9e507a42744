/* Unwinds the frames in a HotSpot JVM's code cache. The JVM's own C++ and JNI code are native, and
 * both kinds share the thread's stack, so the two unwinders take turns.
 *
 * An interpreted frame hangs from FP. A compiled one has a fixed size above SP, and uses FP for
 * data. Whatever calls either is in the code cache too, which is how a step is checked. Where a
 * frame is being built or removed, the architecture's file works out its shape from the code. */
#pragma once

#include "bpf/hotspot_continuations.bpf.h"

#ifdef __TARGET_ARCH_arm64
#include "bpf/hotspot_arm64.bpf.h"
#else
#include "bpf/hotspot_x86_64.bpf.h"
#endif

/* For a leaf on its way into the interpreter, where a register has the caller's SP. Else 0. On
 * arm64 that can be below SP, since the callee takes over what the caller's frame has spare. */
static __always_inline __u64 passed_sp(const struct walk *walk, const struct hotspot_process *jvm)
{
    __u64 index = jvm->layout.caller_sp_register;
    KEEP_IN_REGISTER(index);
    __u64 sp = index < REGISTER_COUNT ? walk->registers[index] : 0;
    __u64 slack = HAS_LINK_REGISTER ? LARGEST_JAVA_FRAME / 2 : 0;
    return sp + slack - walk->sp <= LARGEST_JAVA_FRAME ? sp : 0;
}

static __always_inline bool step_out_of_entry(struct walk *walk, const struct hotspot_process *jvm,
                                              __u64 caller_sp)
{
    __u64 pc = return_on_entry(walk, jvm);
    return in_code_cache(jvm, pc) && move_to_caller(walk, pc, caller_sp, walk->fp);
}

static __always_inline bool step_interpreted(struct walk *walk, const struct hotspot_process *jvm)
{
    __u64 sp = walk->sp, fp = walk->fp, bytecode = 0, caller_sp = 0;
    if (walk->is_leaf) {
        if (finish_interpreters_return())
            return true;
        if (walk->pc - jvm->entries_start < jvm->entries_size)
            caller_sp = passed_sp(walk, jvm);
        if (caller_sp && !entry_has_set_fp(walk, caller_sp)) {
            push_interpreted(walk->registers[REGISTER_METHOD], 0, 0);
            return step_out_of_entry(walk, jvm, caller_sp);
        }
        bytecode = walk->registers[REGISTER_BYTECODE];
    }
    if (fp - sp > LARGEST_JAVA_FRAME)
        return false;

    if (walk->is_leaf && fp - sp <= jvm->layout.bytecode_slot + INTERPRETER_UNFILLED_BYTES) {
        push_interpreted(walk->registers[REGISTER_METHOD], 0, 0);
    } else {
        caller_sp = 0;
        __u64 saved_bytecode = stack_word(walk, fp - jvm->layout.bytecode_slot);
        if (!push_interpreted(stack_word(walk, fp + INTERPRETER_METHOD), bytecode, saved_bytecode))
            return false;
    }
    /* The interpreter extends its caller's frame for the locals, and keeps the true SP. */
    if (!caller_sp)
        caller_sp = stack_word(walk, fp + INTERPRETER_CALLER_SP);
    if (!try_java_caller(fp + 16, true, true))
        return false;
    walk->sp = caller_sp;
    return true;
}

/* Inside the frame's own code, a return address that is not where the instructions say is sought
 * past a few pushed words; out-of-line code for returns runs with no frame at all. */
static __always_inline bool step_compiled(struct walk *walk, struct hotspot_scratch *scratch)
{
    __u64 size = scratch->frame_size, sp = walk->sp;
    scratch->shape = (struct java_frame_shape){size, true, true, true};
    if (walk->interrupted && walk->pc <= blob_part(scratch, &scratch->jvm.layout.verified_entry))
        scratch->shape = NO_JAVA_FRAME;
    else if (walk->pc != scratch->method_return) /* nothing is pushed around a call of a method */
        measure_java_frame();
    push_blob(scratch->shape.whole);

    if (try_java_shape(walk, &scratch->shape))
        return true;
    for (int pushed = 0; size && pushed <= MAX_PUSHED_WORDS; pushed++)
        if (try_java_caller(sp + size + 8ULL * pushed, true, true))
            return true;
    return walk->interrupted && try_java_shape(walk, &NO_JAVA_FRAME);
}

/* Native code calls Java through a stub that keeps a frame pointer. */
static __always_inline bool step_to_native_caller(struct walk *walk)
{
    __u64 record = walk->fp;
    return record - walk->sp < LARGEST_JAVA_FRAME &&
           try_native_caller(walk, stack_word(walk, record + 8), record + 16,
                             stack_word(walk, record));
}

static __always_inline bool step_stub(struct walk *walk, struct hotspot_scratch *scratch)
{
    push_blob(true);
    __u64 caller_sp = walk->is_leaf ? passed_sp(walk, &scratch->jvm) : 0;
    if (caller_sp && adapter_has_passed_sp(walk->pc))
        return step_out_of_entry(walk, &scratch->jvm, caller_sp);
    return leave_java_stub() || step_to_native_caller(walk);
}

static __always_inline bool step_java(struct walk *walk, struct hotspot_scratch *scratch)
{
    const struct hotspot_process *jvm = &scratch->jvm;
    if (scratch->entry)
        return step_frozen(walk, scratch);
    if (walk->pc == jvm->call_stub_return) {
        __u64 fp = stack_word(walk, walk->fp), pc = code_address(stack_word(walk, walk->fp + 8));
        return pc && !WORD_KIND(pc) && move_to_caller(walk, pc, walk->fp + 16, fp);
    }
    if (walk->pc - jvm->continuations.stubs_start < jvm->continuations.stubs_size)
        return enter_frozen_frames(walk, scratch);
    bool stepped;
    if (in_interpreter(jvm, walk->pc))
        stepped = step_interpreted(walk, jvm);
    else if (!read_blob(scratch, walk->pc))
        return false;
    else if (blob_is_method(scratch))
        stepped = step_compiled(walk, scratch);
    else
        return step_stub(walk, scratch);
    scratch->method_return = walk->pc;
    return stepped;
}

/* If the walk is in a JVM's code cache, records the frame and moves to its caller. */
__noinline int step_hotspot(void)
{
    struct walk *walk = this_walk();
    struct hotspot_scratch *scratch = this_hotspot();
    if (!walk || !scratch || !in_code_cache(&scratch->jvm, walk->pc))
        return GENERATED_UNKNOWN;
    if (walk->sample.word_count + MAX_WORDS_OF_A_STEP > MAX_FRAME_WORDS) {
        walk->doubt = TRUNCATED_TOO_DEEP;
        return GENERATED_LOST;
    }
    return step_java(walk, scratch) ? GENERATED_STEPPED : GENERATED_LOST;
}

/* Call before each walk. */
static __always_inline void choose_jvm(__u32 key)
{
    struct hotspot_scratch *scratch = this_hotspot();
    if (!scratch)
        return;
    const struct hotspot_process *jvm = bpf_map_lookup_elem(&jvms, &key);
    scratch->method_return = scratch->entry = 0;
    if (jvm)
        scratch->jvm = *jvm;
    else
        scratch->jvm.code_size = 0;
}
