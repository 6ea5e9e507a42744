/* Unwinds the frames in a HotSpot JVM's code cache, on x86-64. The JVM's own C++ and JNI code are
 * native, and both kinds share the thread's stack, so the two unwinders take turns.
 *
 * An interpreted frame hangs from FP. A compiled one has a fixed size above SP, and uses FP for
 * data. Whatever calls either is in the code cache too, which is how a step is checked. */
#pragma once

#include "bpf/hotspot.h"
#include "bpf/unwind_native.bpf.h"

/* Offsets from an interpreted frame's FP (frame_x86.hpp). */
enum {
    INTERPRETER_CALLER_SP = -8,
    INTERPRETER_METHOD = -24,
    INTERPRETER_BYTECODE = -64,
    INTERPRETER_FIXED_BYTES = 72,
};

/* The interpreter's registers, as indexes into struct pt_regs. */
enum {
    REGISTER_BYTECODE = 2,       /* r13; on entry to a method, the caller's SP */
    REGISTER_METHOD = 5,         /* rbx, on entry */
    REGISTER_RETURN_ADDRESS = 10 /* rax, while the entry makes room for the locals */
};

#define LARGEST_JAVA_FRAME (1 << 20)
#define MAX_SEGMENT_HOPS 64
#define FREE_SEGMENT 0xff
#define MAX_PUSHED_WORDS 4 /* that compiled code keeps below its frame for a moment */
#define MET_METHOD_BITS 14
#define A_SYMBOL (~0ULL)

/* How much of its frame a function has at an instruction. */
enum frame_state {
    FRAME_ABSENT,
    FRAME_ONLY_FP,
    FRAME_WITHOUT_FP,
    FRAME_WHOLE
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_JVMS);
    __type(key, __u32);
    __type(value, struct hotspot_process);
} jvms SEC(".maps");

struct hotspot_scratch {
    struct hotspot_process jvm; /* the walk's */
    struct hotspot_header blob, constant, pool;
    __u64 text[HOTSPOT_TEXT_WORDS];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct hotspot_scratch);
} hotspot_scratches SEC(".maps");

/* Hashes of the methods that the agent has been woken for. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1 << MET_METHOD_BITS);
    __type(key, __u32);
    __type(value, __u64[2]);
} met_methods SEC(".maps");

static __always_inline const struct hotspot_process *this_jvm(void)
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

/* Names must be read while the method and its process exist, so a new method wakes the agent. */
__noinline int push_java_frame(__u64 word, __u64 detail)
{
    struct walk *walk = this_walk();
    if (!walk)
        return 0;
    push_word(walk, word);
    push_word(walk, detail);
    __u64 owner = (__u64)HOTSPOT_TAG(detail) << 32 | walk->code.runtime.key;
    __u64 hash = (word + owner * 0xd6e8feb86659fd93ULL) * 0x9e3779b97f4a7c15ULL;
    __u32 slot = hash >> (64 - MET_METHOD_BITS);
    __u64 *met = bpf_map_lookup_elem(&met_methods, &slot);
    if (met && met[0] != hash && met[1] != hash) {
        met[1] = met[0];
        met[0] = hash;
        walk->urgent = true;
    }
    return 0;
}

static __always_inline enum generated_step move_to_caller(struct walk *walk, __u64 pc, __u64 sp,
                                                          __u64 fp)
{
    walk->pc = pc;
    walk->sp = sp;
    walk->fp = fp;
    walk->interrupted = walk->is_leaf = walk->chained = walk->unreadable = false;
    return GENERATED_STEPPED;
}

/* Moves to the caller if the word below `caller_sp` can be a return address. */
__noinline int try_java_caller(__u64 caller_sp, bool fp_is_saved)
{
    struct walk *walk = this_walk();
    const struct hotspot_process *jvm = this_jvm();
    if (!walk || !jvm || caller_sp - walk->sp > LARGEST_JAVA_FRAME)
        return false;
    __u64 fp = fp_is_saved ? stack_word(walk, caller_sp - 16) : walk->fp;
    __u64 pc = stack_word(walk, caller_sp - 8);
    walk->unreadable = false;
    if (!in_code_cache(jvm, pc))
        return false;
    move_to_caller(walk, pc, caller_sp, fp);
    return true;
}

/* Adds `size` bytes to a Method's tag, or with A_SYMBOL, the Symbol at `address`. One function does
 * both, since each level of calls costs Linux 6.1 at least 32 of a program's 512 bytes of stack. */
__noinline __u64 mix_text(__u64 hash, __u64 address, __u64 size)
{
    struct hotspot_scratch *scratch = sole_value(&hotspot_scratches);
    if (!scratch)
        return 0;
    const struct hotspot_process *jvm = &scratch->jvm;
    if (size == A_SYMBOL) {
        if (!address || hotspot_in_archive(jvm, address))
            return hotspot_mix(hash, address);
        read_user(scratch->text, sizeof(__u16), address + jvm->layout.symbol_length);
        size = (__u16)scratch->text[0];
        address += jvm->layout.symbol_body;
    }
    __u64 copied = size < HOTSPOT_TEXT_BYTES ? size : HOTSPOT_TEXT_BYTES;
    scratch->text[copied / sizeof(__u64) % HOTSPOT_TEXT_WORDS] = 0;
    read_user(scratch->text, copied, address);
    return hotspot_mix_text(hash, scratch->text, size);
}

/* The Symbol at `index` in the pool whose header is in `scratch`, or 0. */
static __always_inline __u64 pool_symbol(const struct hotspot_layout *layout,
                                         const struct hotspot_scratch *scratch, __u16 index)
{
    if (!index || index >= (__u32)hotspot_field(&scratch->pool, layout->pool_length))
        return 0;
    return user_word(hotspot_field(&scratch->constant, layout->const_pool) + layout->pool_size +
                     index * sizeof(__u64));
}

/* Of the ConstMethod at `constant`, whose header and whose pool's are in `scratch`. */
static __always_inline __u32 method_tag(const struct hotspot_process *jvm,
                                        const struct hotspot_scratch *scratch, __u64 constant,
                                        __u64 class_name)
{
    const struct hotspot_layout *layout = &jvm->layout;
    __u64 hash = mix_text(0, class_name, A_SYMBOL);
    __u16 name = hotspot_field(&scratch->constant, layout->const_name);
    hash = mix_text(hash, pool_symbol(layout, scratch, name), A_SYMBOL);
    __u16 file = hotspot_field(&scratch->pool, layout->pool_source_file);
    hash = mix_text(hash, pool_symbol(layout, scratch, file), A_SYMBOL);
    __u16 code_size = hotspot_field(&scratch->constant, layout->const_code_size);
    return mix_text(hash, constant + layout->const_size + code_size,
                    hotspot_tables_size(layout, &scratch->constant));
}

/* The position is that of `bytecode` if it lies in the method, or else of `saved_bytecode`. */
__noinline int push_interpreted(__u64 method, __u64 bytecode, __u64 saved_bytecode)
{
    struct hotspot_scratch *scratch = sole_value(&hotspot_scratches);
    if (!scratch || WORD_KIND(method))
        return false;
    const struct hotspot_process *jvm = &scratch->jvm;
    const struct hotspot_layout *layout = &jvm->layout;
    __u64 constant = user_word(method + layout->method_const);
    if (!read_header(&scratch->constant, layout->const_size, constant) ||
        !read_header(&scratch->pool, layout->pool_size,
                     hotspot_field(&scratch->constant, layout->const_pool)))
        return false;
    __u64 name = user_word(hotspot_field(&scratch->pool, layout->pool_class) + layout->class_name);
    if (!name)
        return false;
    __u32 tag = hotspot_in_archive(jvm, method) ? 0 : method_tag(jvm, scratch, constant, name);

    __u64 code = constant + layout->const_size;
    __u16 size = hotspot_field(&scratch->constant, layout->const_code_size);
    __u64 index = bytecode - code < size ? bytecode - code : saved_bytecode - code;
    push_java_frame(FRAME_WORD(WORD_HOTSPOT_INTERPRETED, method),
                    HOTSPOT_DETAIL(tag, index < size ? index : HOTSPOT_NO_POSITION));
    return true;
}

static __always_inline enum generated_step step_interpreted(struct walk *walk,
                                                            const struct hotspot_process *jvm)
{
    __u64 sp = walk->sp, fp = walk->fp;
    __u64 bytecode = walk->is_leaf ? walk->registers[REGISTER_BYTECODE] : 0;
    bool entering = walk->is_leaf && bytecode - sp < LARGEST_JAVA_FRAME;
    if (entering && fp - sp >= bytecode - sp) { /* FP is still the caller's */
        __u64 pc = stack_word(walk, sp);
        if (!in_code_cache(jvm, pc))
            pc = walk->registers[REGISTER_RETURN_ADDRESS];
        if (!in_code_cache(jvm, pc))
            pc = stack_word(walk, sp + 8);
        if (!in_code_cache(jvm, pc))
            return GENERATED_LOST;
        push_interpreted(walk->registers[REGISTER_METHOD], 0, 0);
        return move_to_caller(walk, pc, bytecode, fp);
    }
    if (fp - sp > LARGEST_JAVA_FRAME)
        return GENERATED_LOST;

    if (walk->is_leaf && fp - sp < INTERPRETER_FIXED_BYTES) {
        push_interpreted(walk->registers[REGISTER_METHOD], 0, 0);
    } else {
        __u64 saved_bytecode = stack_word(walk, fp + INTERPRETER_BYTECODE);
        __u64 method = stack_word(walk, fp + INTERPRETER_METHOD);
        if (!push_interpreted(method, bytecode, saved_bytecode))
            return GENERATED_LOST;
    }
    /* The interpreter extends its caller's frame for the locals, and keeps the true SP. */
    __u64 caller_sp = entering ? bytecode : stack_word(walk, fp + INTERPRETER_CALLER_SP);
    if (!try_java_caller(fp + 16, true))
        return GENERATED_LOST;
    walk->sp = caller_sp;
    return GENERATED_STEPPED;
}

/* The address of the blob that holds `pc`, or 0. */
__noinline __u64 find_blob(__u64 pc)
{
    const struct hotspot_process *jvm = this_jvm();
    if (!jvm)
        return 0;
    const struct hotspot_heap *heap = NULL;
    for (int i = 0; i < HOTSPOT_MAX_HEAPS; i++)
        if (pc - jvm->heaps[i].start < jvm->heaps[i].size)
            heap = &jvm->heaps[i];
    if (!heap)
        return 0;
    __u64 segment = (pc - heap->start) >> heap->segment_bits;
    for (int hop = 0; hop < MAX_SEGMENT_HOPS; hop++) {
        __u8 back;
        if (read_user(&back, 1, heap->segment_map + segment) || back == FREE_SEGMENT)
            return 0;
        if (!back)
            return heap->start + (segment << heap->segment_bits) + jvm->layout.heap_block_size;
        segment -= back;
    }
    return 0;
}

/* Knows the instructions with which the JVM builds and removes a frame (macroAssembler_x86.cpp). */
__noinline int frame_state_at(__u64 pc)
{
    __u64 code[2] = {};
    read_user(code, sizeof code, pc - 8);
    __u8 first = code[1], last = code[0] >> 56;
    __u32 three = code[1] & 0xffffff;
    const __u32 bang = 0x248489, copy_sp = 0xec8b48, poll = 0xa73b49, short_poll = 0x673b49;
    const __u8 push_fp = 0x55, pop_fp = 0x5d, ret = 0xc3, leave = 0xc9, jump = 0xe9;

    bool after_poll = (code[0] >> 8 & 0xffffff) == poll && (__u16)three == 0x870f;
    if (three == bang || first == push_fp || first == ret || three == poll || three == short_poll ||
        after_poll || (first == jump && (last == pop_fp || last == leave)))
        return FRAME_ABSENT;
    bool lowers_sp = three == 0xec8348 || three == 0xec8148;
    if (first == pop_fp || three == copy_sp ||
        (lowers_sp && (last == push_fp || code[0] >> 40 == copy_sp)))
        return FRAME_ONLY_FP;
    bool saves_fp = (__u32)code[1] == 0x246c8948 || (__u32)code[1] == 0x24ac8948;
    bool after_lowering = (code[0] >> 8 & 0xffffff) == 0xec8148;
    return saves_fp && after_lowering ? FRAME_WITHOUT_FP : FRAME_WHOLE;
}

/* Inside the frame's own code, a return address that is not where the instructions say is sought
 * past a few pushed words; out-of-line code for returns runs with no frame at all. */
__noinline int leave_java_frame(__u64 size, int state)
{
    struct walk *walk = this_walk();
    if (!walk)
        return false;
    __u64 sp = walk->sp;
    if (state == FRAME_ABSENT && try_java_caller(sp + 8, false))
        return true;
    if (state == FRAME_ONLY_FP && try_java_caller(sp + 16, true))
        return true;
    for (int pushed = 0; size && pushed <= MAX_PUSHED_WORDS; pushed++)
        if (try_java_caller(sp + size + 8ULL * pushed, state != FRAME_WITHOUT_FP))
            return true;
    return walk->interrupted && try_java_caller(sp + 8, false);
}

static __always_inline enum generated_step step_compiled(struct walk *walk,
                                                         const struct hotspot_process *jvm,
                                                         const struct hotspot_header *blob,
                                                         __u64 address, __u64 size)
{
    const struct hotspot_layout *layout = &jvm->layout;
    __u64 pc = walk->pc;
    int state = FRAME_WHOLE;
    if (walk->interrupted) {
        bool at_entry = pc <= hotspot_field(blob, layout->nmethod_verified_entry);
        state = at_entry ? FRAME_ABSENT : frame_state_at(pc);
    } else if (pc == hotspot_field(blob, layout->nmethod_deopt_handler) ||
               pc == hotspot_field(blob, layout->nmethod_deopt_mh_handler)) {
        /* Deoptimisation has redirected the return, and kept the real address in the frame. */
        pc = stack_word(walk, walk->sp + (__s32)hotspot_field(blob, layout->nmethod_original_pc));
    }
    __u64 offset = pc + walk->interrupted - hotspot_field(blob, layout->blob_code_begin);
    if (state != FRAME_WHOLE || offset > HOTSPOT_NO_POSITION)
        offset = HOTSPOT_NO_POSITION;
    push_java_frame(FRAME_WORD(WORD_HOTSPOT_COMPILED, address),
                    HOTSPOT_DETAIL(hotspot_code_tag(layout, blob), offset));
    return leave_java_frame(size, state) ? GENERATED_STEPPED : GENERATED_LOST;
}

/* The JVM's C++ calls a few stubs itself, and those keep no frame. */
static __always_inline bool return_to_native(struct walk *walk)
{
    __u64 pc = stack_word(walk, walk->sp);
    search_rule(pc - 1);
    return walk->rule.kind != UNWIND_UNMAPPED && move_to_caller(walk, pc, walk->sp + 8, walk->fp);
}

/* A stub has a frame of a stated size, or one that hangs from FP, or none. */
__noinline int leave_stub(__u64 size)
{
    struct walk *walk = this_walk();
    if (!walk)
        return false;
    int state = FRAME_WHOLE;
    if (walk->interrupted)
        state = frame_state_at(walk->pc) == FRAME_ONLY_FP ? FRAME_ONLY_FP : FRAME_ABSENT;
    if (leave_java_frame(size, state) || (walk->interrupted && return_to_native(walk)) ||
        try_java_caller(walk->fp + 16, true))
        return true;

    /* The barrier at a method's entry keeps a word of ones under its return address. */
    __u64 frame = walk->fp;
    if (stack_word(walk, frame + 8) != ~0ULL || !try_java_caller(frame + 24, false))
        return false;
    walk->fp = stack_word(walk, frame);
    return true;
}

/* If the walk is in a JVM's code cache, records the frame and moves to its caller. */
__noinline int step_hotspot(void)
{
    struct walk *walk = this_walk();
    struct hotspot_scratch *scratch = sole_value(&hotspot_scratches);
    if (!walk || !scratch || !in_code_cache(&scratch->jvm, walk->pc))
        return GENERATED_UNKNOWN;
    const struct hotspot_process *jvm = &scratch->jvm;
    if (walk->sample.word_count + 2 > MAX_FRAME_WORDS) {
        walk->doubt = TRUNCATED_TOO_DEEP;
        return GENERATED_LOST;
    }
    if (walk->pc == jvm->call_stub_return) {
        __u64 fp = stack_word(walk, walk->fp), pc = stack_word(walk, walk->fp + 8);
        return pc && !WORD_KIND(pc) ? move_to_caller(walk, pc, walk->fp + 16, fp) : GENERATED_LOST;
    }
    if (walk->pc - jvm->interpreter_start < jvm->interpreter_size)
        return step_interpreted(walk, jvm);

    __u64 address = find_blob(walk->pc);
    const struct hotspot_layout *layout = &jvm->layout;
    if (!address || !read_header(&scratch->blob, layout->nmethod_size, address))
        return GENERATED_LOST;
    const struct hotspot_header *blob = &scratch->blob;
    __s32 words = hotspot_field(blob, layout->blob_frame_size);
    __u64 size = words > 0 ? words * sizeof(__u64) : 0;
    if ((__u32)hotspot_field(blob, layout->blob_header_size) == layout->nmethod_size)
        return step_compiled(walk, jvm, blob, address, size);
    __u64 name = WORD_VALUE(hotspot_field(blob, layout->blob_name));
    push_java_frame(FRAME_WORD(WORD_HOTSPOT_STUB, name), HOTSPOT_DETAIL(0, 0));
    return leave_stub(size) ? GENERATED_STEPPED : GENERATED_LOST;
}

/* Call before each walk. */
static __always_inline void choose_jvm(__u32 key)
{
    struct hotspot_scratch *scratch = sole_value(&hotspot_scratches);
    if (!scratch)
        return;
    const struct hotspot_process *jvm = bpf_map_lookup_elem(&jvms, &key);
    if (jvm)
        scratch->jvm = *jvm;
    else
        scratch->jvm.code_size = 0;
}
