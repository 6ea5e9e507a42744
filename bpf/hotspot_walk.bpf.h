/* What the parts of the HotSpot unwinder share: the JVM's description, and the move to a caller. */
#pragma once

#include "bpf/hotspot.h"
#include "bpf/unwind_native.bpf.h"

/* Offsets from an interpreted frame's FP (frame_x86.hpp, frame_aarch64.hpp). */
enum {
    INTERPRETER_CALLER_SP = -8,
    INTERPRETER_METHOD = -24,
};

#define LARGEST_JAVA_FRAME (1 << 20)
#define MAX_WORDS_OF_A_STEP 6 /* the last frozen frame, a gap, and the way in to them */
#define MAX_PUSHED_WORDS 4    /* that generated code keeps below its frame for a moment */
#define CODE_AHEAD_BYTES 128

/* What a function has on the stack at an instruction. Its caller's FP and its return address are
 * the two words below the caller's SP, once they have been saved. */
struct java_frame_shape {
    __u64 height; /* from SP to the caller's */
    bool has_fp, has_return;
    bool whole; /* it is neither being built nor removed */
};

#define NO_JAVA_FRAME                                                                              \
    ((struct java_frame_shape){HAS_LINK_REGISTER ? 0 : 8, false, !HAS_LINK_REGISTER})

/* What the instructions that have been followed do, on arm64. */
struct code_ahead {
    __s64 sp;    /* the change to it */
    __u64 start; /* the address of the copy of them */
    __u32 count;
    bool called; /* so LR is no longer the return address */
};

struct hotspot_scratch {
    struct hotspot_process jvm; /* the walk's */
    struct hotspot_header blob, constant, pool;
    __u64 blob_address, frame_size;
    struct java_frame_shape shape;
    struct code_ahead ahead;
    __u64 method_return; /* where the last Java method that was stepped out of returns to */
    __u64 continuation, chunk, chunk_end; /* while in a virtual thread's frames in the heap */
    __u64 entry;                          /* that thread's ContinuationEntry */
    union {
        __u64 text[HOTSPOT_TEXT_WORDS];
        __u32 instructions[CODE_AHEAD_BYTES / sizeof(__u32)];
        __u8 code[CODE_AHEAD_BYTES + sizeof(__u64)];
    };
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_JVMS);
    __type(key, __u32);
    __type(value, struct hotspot_process);
} jvms SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct hotspot_scratch);
} hotspot_scratches SEC(".maps");

static __always_inline struct hotspot_scratch *this_hotspot(void)
{
    return sole_value(&hotspot_scratches);
}

static __always_inline bool read_header(struct hotspot_header *header, __u32 size, __u64 address)
{
    return !read_user(header->bytes, size & (HOTSPOT_HEADER_BYTES - 1), address);
}

static __always_inline bool in_code_cache(const struct hotspot_process *jvm, __u64 address)
{
    return address - jvm->code_start < jvm->code_size;
}

static __always_inline bool in_interpreter(const struct hotspot_process *jvm, __u64 address)
{
    return address - jvm->interpreter_start < jvm->interpreter_size;
}

static __always_inline bool move_to_caller(struct walk *walk, __u64 pc, __u64 sp, __u64 fp)
{
    walk->pc = pc;
    walk->sp = sp;
    walk->fp = fp;
    walk->interrupted = walk->is_leaf = walk->chained = walk->unreadable = false;
    return true;
}

/* Moves to the caller if that has a return address in the code cache. */
__noinline int try_java_caller(__u64 caller_sp, bool has_fp, bool has_return)
{
    struct walk *walk = this_walk();
    const struct hotspot_scratch *scratch = this_hotspot();
    if (!walk || !scratch || caller_sp - walk->sp > LARGEST_JAVA_FRAME)
        return false;
    __u64 fp = has_fp ? stack_word(walk, caller_sp - 16) : walk->fp;
    __u64 pc = code_address(has_return ? stack_word(walk, caller_sp - 8) : walk->lr);
    walk->unreadable = false;
    if (!in_code_cache(&scratch->jvm, pc))
        return false;
    move_to_caller(walk, pc, caller_sp, fp);
    return true;
}

static __always_inline bool try_java_shape(const struct walk *walk,
                                           const struct java_frame_shape *shape)
{
    return try_java_caller(walk->sp + shape->height, shape->has_fp, shape->has_return);
}

/* For the stubs that C++ or JNI code calls. Moves there if `pc` is in a file. */
static __always_inline bool try_native_caller(struct walk *walk, __u64 pc, __u64 sp, __u64 fp)
{
    pc = code_address(pc);
    walk->unreadable = false;
    search_rule(pc - 1);
    return walk->rule.kind != UNWIND_UNMAPPED && move_to_caller(walk, pc, sp, fp);
}
