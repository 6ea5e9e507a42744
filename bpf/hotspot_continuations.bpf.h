/* Unwinds virtual threads. One that resumes gets only its innermost frames back on its carrier's
 * stack, and the last of those returns to a stub, the return barrier. The others stay frozen in the
 * Java heap, in a list of chunks, where the links between frames are relative. Just above the
 * barrier is the frame of Continuation.enterSpecial, which holds a ContinuationEntry. */
#pragma once

#include "bpf/hotspot_methods.bpf.h"

/* Offsets in that frame (continuationEntry.hpp). */
enum {
    ENTRY_PARENT = 8,
    ENTRY_CONTINUATION = 16,
    ENTRY_FLAGS = 32,
    ENTRY_FRAME_BYTES = 80,
};

#define ENTRY_IS_VIRTUAL_THREAD 1
#define THAW_BYTES 8192 /* the most room for frames that is searched for the entry above it */
#define MAX_EMPTY_CHUNKS 4

__noinline int is_continuation_entry(__u64 entry)
{
    struct walk *walk = this_walk();
    const struct hotspot_scratch *scratch = this_hotspot();
    return walk && scratch && !stack_word(walk, entry + ENTRY_PARENT) &&
           stack_word(walk, entry + ENTRY_CONTINUATION) &&
           (__u32)stack_word(walk, entry + ENTRY_FLAGS) == ENTRY_IS_VIRTUAL_THREAD &&
           in_code_cache(&scratch->jvm,
                         code_address(stack_word(walk, entry + ENTRY_FRAME_BYTES - 8)));
}

/* The first entry above SP, or 0. */
static __always_inline __u64 find_entry(struct walk *walk)
{
    __u64 start = (walk->sp + 15) & ~15ULL;
    _Pragma("nounroll") for (__u64 at = 0; at <= THAW_BYTES; at += 16)
    {
        if (is_continuation_entry(start + at))
            return start + at;
    }
    return 0;
}

/* Records enterSpecial, and moves to its caller on the carrier's stack. */
static __always_inline bool leave_entry(struct walk *walk, struct hotspot_scratch *scratch,
                                        bool after_gap)
{
    if (after_gap)
        push_java_frame(FRAME_WORD(WORD_HOTSPOT_STUB, HOTSPOT_GAP), HOTSPOT_DETAIL(0, 0));
    walk->sp = scratch->entry;
    scratch->entry = 0;
    push_interpreted(scratch->jvm.continuations.enter_method, 0, 0);
    return try_java_caller(walk->sp + ENTRY_FRAME_BYTES, true, true);
}

/* The object that the field at `address` refers to. Generational ZGC keeps its colours below the
 * address, and on x86-64 they say how far it is shifted (zAddress.hpp). */
static __always_inline __u64 heap_reference(const struct hotspot_continuations *layout,
                                            __u64 address)
{
    __u64 value = user_word(address);
    if (layout->reference_size == sizeof(__u32))
        return (__u32)value
                   ? layout->reference_base + ((__u64)(__u32)value << layout->reference_shift)
                   : 0;
    if (value >> 16 && !(value >> 48))
        return value;
    if (HAS_LINK_REGISTER)
        return value >> 16;
    return value >> (value & 0x1000 ? 13 : value & 0x2000 ? 14 : value & 0x4000 ? 15 : 16);
}

static __always_inline __u64 heap_words(__u64 address)
{
    return (__u32)user_word(address) * sizeof(__u64);
}

/* Moves to the frozen frame whose return address and link are the two words below `sp`. */
static __always_inline bool move_to_frozen(struct walk *walk, const struct hotspot_process *jvm,
                                           __u64 sp, __u64 unextended_sp)
{
    __u64 fp = sp - 16 + stack_word(walk, sp - 16) * sizeof(__u64);
    __u64 pc = code_address(stack_word(walk, sp - 8));
    return in_code_cache(jvm, pc) && move_to_caller(walk, pc, unextended_sp, fp);
}

enum chunk_step {
    CHUNK_ENTERED,
    CHUNK_NONE_LEFT,
    CHUNK_LOST,
};

/* Moves to the first frame in the list of chunks that the field at `address` starts. A collector
 * may have moved a chunk and reused its memory, so it must name the continuation as its owner. */
__noinline int enter_chunk(__u64 address)
{
    struct walk *walk = this_walk();
    struct hotspot_scratch *scratch = this_hotspot();
    if (!walk || !scratch)
        return CHUNK_LOST;
    const struct hotspot_continuations *layout = &scratch->jvm.continuations;
    _Pragma("nounroll") for (int i = 0; i < MAX_EMPTY_CHUNKS; i++)
    {
        __u64 chunk = scratch->chunk = heap_reference(layout, address);
        if (!chunk)
            return CHUNK_NONE_LEFT;
        if (heap_reference(layout, chunk + layout->owner) != scratch->continuation)
            return CHUNK_LOST;
        __u64 bottom = layout->bottom ? heap_words(chunk + layout->bottom)
                                      : heap_words(chunk + layout->size) -
                                            heap_words(chunk + layout->argument_size);
        __u64 sp = chunk + layout->stack + heap_words(chunk + layout->sp);
        scratch->chunk_end = chunk + layout->stack + bottom;
        if (sp < scratch->chunk_end)
            return move_to_frozen(walk, &scratch->jvm, sp, sp) ? CHUNK_ENTERED : CHUNK_LOST;
        address = chunk + layout->parent;
    }
    return CHUNK_LOST;
}

/* From a stub that thaws frames. It counts as a frame only if it is running: a method that returns
 * to it has the barrier for its return address. */
static __always_inline bool enter_frozen_frames(struct walk *walk, struct hotspot_scratch *scratch)
{
    if (walk->pc != scratch->method_return && read_blob(scratch, walk->pc))
        push_blob(true);
    scratch->entry = find_entry(walk);
    if (!scratch->entry)
        return false;
    scratch->continuation = stack_word(walk, scratch->entry + ENTRY_CONTINUATION);
    int step = enter_chunk(scratch->continuation + scratch->jvm.continuations.tail);
    return step == CHUNK_ENTERED || leave_entry(walk, scratch, step == CHUNK_LOST);
}

/* Records a frozen frame, and moves to the next one if the chunk has any
 * (stackChunkFrameStream.inline.hpp). */
static __always_inline enum chunk_step step_in_chunk(struct walk *walk,
                                                     struct hotspot_scratch *scratch)
{
    const struct hotspot_process *jvm = &scratch->jvm;
    __u64 sp, unextended_sp;
    if (in_interpreter(jvm, walk->pc)) {
        __u64 fp = walk->fp, slot = fp - jvm->layout.bytecode_slot;
        __u64 bytecode = stack_word(walk, slot);
        __u64 locals = fp + stack_word(walk, slot + 8) * sizeof(__u64);
        if (fp >= scratch->chunk_end ||
            !push_interpreted(stack_word(walk, fp + INTERPRETER_METHOD), 0, bytecode))
            return CHUNK_LOST;
        if (locals + 8 >= scratch->chunk_end)
            return CHUNK_NONE_LEFT;
        sp = fp + 16;
        unextended_sp = fp + stack_word(walk, fp + INTERPRETER_CALLER_SP) * sizeof(__u64);
    } else {
        if (!read_blob(scratch, walk->pc) || !scratch->frame_size)
            return CHUNK_LOST;
        push_blob(true);
        sp = unextended_sp = walk->sp + scratch->frame_size;
        if (sp + 16 >= scratch->chunk_end)
            return CHUNK_NONE_LEFT;
    }
    return move_to_frozen(walk, jvm, sp, unextended_sp) ? CHUNK_ENTERED : CHUNK_LOST;
}

static __always_inline bool step_frozen(struct walk *walk, struct hotspot_scratch *scratch)
{
    enum chunk_step step = step_in_chunk(walk, scratch);
    if (step == CHUNK_NONE_LEFT)
        step = enter_chunk(scratch->chunk + scratch->jvm.continuations.parent);
    return step == CHUNK_ENTERED || leave_entry(walk, scratch, step == CHUNK_LOST);
}
