/* Unwinds the frames of V8's own code: what it has compiled, and its builtins, which are in its
 * binary with no unwind rules, or are a copy of those. Its C++ and add-ons are native, so the two
 * unwinders take turns.
 *
 * Every such frame hangs from FP. Below that is either a small number for its type, or a context
 * and a JavaScript function. The first kind is left out, so that the time of the interpreter and of
 * stubs is the self time of the line that ran them. */
#pragma once

#ifdef __TARGET_ARCH_arm64
#include "bpf/node_arm64.bpf.h"
#else
#include "bpf/node_x86_64.bpf.h"
#endif

/* Offsets from FP (frame-constants.h). */
enum {
    V8_FRAME_TYPE = -8,
    V8_FRAME_FUNCTION = -16,
    V8_FRAME_BYTECODE = -32,
    V8_FRAME_OFFSET = -40,
};

#define V8_FRAME_TYPES 40 /* more than any version has */
#define NODE_WORDS_OF_A_STEP 4

enum node_place {
    NODE_ELSEWHERE,
    NODE_IN_BINARY,
    NODE_IN_NO_FILE,
};

/* V8 may map its builtins a second time, near the code that it compiles. */
__noinline int node_place_of(__u64 address)
{
    const struct walk *walk = this_walk();
    const struct node_scratch *scratch = this_node();
    if (!walk || !scratch)
        return NODE_ELSEWHERE;
    if (address - scratch->binary_start < scratch->binary_size)
        return NODE_IN_BINARY;
    const struct code_mapping *mapping = find_mapping(&walk->code, address);
    if (!mapping)
        return NODE_IN_NO_FILE;
    __u32 table = mapping->table;
    mapping = find_mapping(&walk->code, scratch->binary_start);
    return mapping && mapping->table == table ? NODE_IN_BINARY : NODE_ELSEWHERE;
}

/* Records the reader's code, which is that of the function `info`. */
static __always_inline bool push_node_code(const struct node_code *code, __u64 info, __u64 address)
{
    __u64 word = code->tier == NODE_BASELINE ? FRAME_WORD(WORD_NODE_BASELINE, info)
                                             : FRAME_WORD(WORD_NODE_OPTIMIZED, code->address);
    return push_node_frame(word, address - code->start + 1);
}

/* Of the frame at FP, if that is interpreted. It has the offset of its last call, and while it is
 * the leaf, a register has the present one. */
__noinline __u64 node_bytecode_position(void)
{
    struct walk *walk = this_walk();
    struct node_scratch *scratch = this_node();
    if (!walk || !scratch || walk->fp + V8_FRAME_OFFSET < walk->sp)
        return NODE_NO_POSITION;
    struct node_reader *reader = &scratch->reader;
    __u64 offset = stack_word(walk, walk->fp + V8_FRAME_OFFSET);
    __u64 bytecode = stack_word(walk, walk->fp + V8_FRAME_BYTECODE);
    if ((__u32)offset || node_type(reader, bytecode) != reader->layout.bytecode_type)
        return NODE_NO_POSITION;
    /* Both count from the tagged pointer. */
    __u64 entry = reader->layout.bytecode_start - 2, length = node_length(reader, bytecode);
    __u64 present = walk->registers[REGISTER_V8_OFFSET] - entry;
    if (walk->is_leaf && walk->registers[REGISTER_V8_BYTECODE] == bytecode && present <= length)
        return present;
    __u64 saved = (offset >> 32) - entry;
    return saved <= length ? saved : NODE_NO_POSITION;
}

/* Records the frame at FP, of the function `info`. Unless `in_code`, PC is not in compiled code
 * of that function: it is interpreted, or is a builtin, or has called a leaf that keeps no frame.
 */
static __always_inline bool push_node_function(struct walk *walk, struct node_scratch *scratch,
                                               __u64 info, bool in_code)
{
    __u64 address = walk->pc - !walk->interrupted;
    for (int guess = 0; !in_code && walk->interrupted && guess < NODE_RETURN_GUESSES; guess++) {
        address = node_guess_return(walk, guess) - 1;
        in_code = address + 1 && node_place_of(address) == NODE_IN_NO_FILE &&
                  node_find_code_of(info, address);
    }
    if (in_code && push_node_code(&scratch->reader.code, info, address))
        return true;
    return push_node_frame(FRAME_WORD(WORD_NODE_FUNCTION, info),
                           in_code ? NODE_NO_POSITION : node_bytecode_position());
}

static __always_inline void push_node_other(struct walk *walk, const struct node_scratch *scratch,
                                            __u64 type, bool in_no_file)
{
    const struct node_layout *layout = &scratch->reader.layout;
    bool wasm = type == layout->wasm_frame ||
                (type == layout->to_wasm_frame && in_no_file && walk->interrupted);
    if (!wasm && type != layout->regexp_frame)
        return;
    if (scratch->has_perf_map && in_no_file)
        push_word(walk, FRAME_WORD(walk->interrupted, walk->pc));
    else
        push_word(walk, FRAME_WORD(WORD_NODE_OTHER, wasm ? NODE_WASM : NODE_REGEXP));
}

static __always_inline enum generated_step node_return_to(struct walk *walk, __u64 pc, __u64 sp,
                                                          __u64 fp)
{
    return return_to(walk, pc, sp, fp) ? GENERATED_STEPPED : GENERATED_LOST;
}

static __always_inline enum generated_step node_leave_frame(struct walk *walk)
{
    __u64 record = walk->fp, fp = stack_word(walk, record), pc = stack_word(walk, record + 8);
    enum generated_step step = node_return_to(walk, pc, record + 16, fp);
    walk->chained = true;
    return step;
}

/* The SharedFunctionInfo of the frame at FP, or 0 if that cannot be a JavaScript frame. */
static __always_inline __u64 node_frame_function(struct walk *walk, struct node_reader *reader)
{
    __u64 function = stack_word(walk, walk->fp + V8_FRAME_FUNCTION);
    if (!node_is_object(function) || !node_is_object(stack_word(walk, walk->fp + V8_FRAME_TYPE)))
        return 0;
    __u64 info = node_field(reader, function, reader->layout.function_shared);
    return node_is_object(info) ? info : 0;
}

/* Optimised code says whose it is, so a leaf there is recorded whether or not it has a frame. */
static __always_inline enum generated_step
step_node_frame(struct walk *walk, struct node_scratch *scratch, bool in_no_file)
{
    struct node_reader *reader = &scratch->reader;
    __u64 pc = walk->pc, height = walk->fp - walk->sp;
    bool in_code = walk->interrupted && in_no_file && node_search_code(pc);
    bool recorded = in_code && reader->code.info && push_node_code(&reader->code, 0, pc);
    if (walk->interrupted && node_leave_bare(walk))
        return node_return_to(walk, walk->lr, walk->sp, walk->fp);
    if (height > LARGEST_FRAME)
        return GENERATED_UNKNOWN;
    if (walk->interrupted && node_frame_is_empty(walk))
        return node_leave_frame(walk);

    __u64 info = node_frame_function(walk, reader);
    if (!info) {
        __u64 marker = stack_word(walk, walk->fp + V8_FRAME_TYPE);
        if (!marker || marker % 2 || marker / 2 > V8_FRAME_TYPES)
            return recorded ? node_leave_frame(walk) : GENERATED_UNKNOWN;
        push_node_other(walk, scratch, marker / 2, in_no_file);
        return node_leave_frame(walk);
    }
    if (walk->interrupted)
        in_code = in_code && node_code_is_of(reader, info);
    else
        in_code = in_no_file && node_find_code_of(info, pc - 1);
    if ((in_code && recorded) || push_node_function(walk, scratch, info, in_code) || recorded)
        return node_leave_frame(walk);
    return GENERATED_UNKNOWN;
}

/* If the walk is in V8's own code, records any JavaScript frame and moves to its caller. */
__noinline int step_node(void)
{
    struct walk *walk = this_walk();
    struct node_scratch *scratch = this_node();
    if (!walk || !scratch || !scratch->binary_size)
        return GENERATED_UNKNOWN;
    enum node_place place =
        walk->rule.kind == UNWIND_UNMAPPED ? NODE_IN_NO_FILE : node_place_of(walk->pc);
    if (place == NODE_ELSEWHERE)
        return GENERATED_UNKNOWN;
    if (walk->sample.word_count + NODE_WORDS_OF_A_STEP > MAX_FRAME_WORDS) {
        walk->doubt = TRUNCATED_TOO_DEEP;
        return GENERATED_LOST;
    }
    /* An add-on that has just been loaded is in no file either. */
    walk->strayed |= place == NODE_IN_NO_FILE && walk->interrupted;
    return step_node_frame(walk, scratch, place == NODE_IN_NO_FILE);
}

/* Call before each walk. */
static __always_inline void choose_node(__u32 key)
{
    struct node_scratch *scratch = this_node();
    if (!scratch)
        return;
    const struct node_process *node = bpf_map_lookup_elem(&node_processes, &key);
    scratch->binary_size = node ? node->binary_size : 0;
    if (!node)
        return;
    scratch->binary_start = node->binary_start;
    scratch->has_perf_map = node->has_perf_map;
    scratch->reader.layout = node->layout;
}
