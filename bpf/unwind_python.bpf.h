/* Adds CPython's frames to a finished native walk, in place of the interpreter's own.
 *
 * One run of the interpreter's main loop executes a group of Python frames. Since 3.10 each run
 * keeps a structure on the C stack, whose address says where among the native frames its group
 * belongs. In 3.9 each native frame of the main loop is one Python frame. */
#pragma once

#include "bpf/python_code.bpf.h"

#define PYTHON_SEARCH_STEPS 4096 /* interpreters and threads */
#define PYTHON_KNOWN_THREADS 4096
#define PYTHON_OWNED_BY_C 3 /* and above: a frame that only marks the start of a group */

/* pthread_self() is the thread pointer on x86-64, and a little below it on arm64. */
#define PTHREAD_BYTES 4096

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_PYTHON_PROCESSES);
    __type(key, __u32);
    __type(value, struct python_process);
} python_processes SEC(".maps");

/* Where a thread's state was last found. Only a hint, which is checked on each use. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, PYTHON_KNOWN_THREADS);
    __type(key, __u32);
    __type(value, __u64);
} python_threads SEC(".maps");

/* Defines a global function for REPEAT, which makes PYTHON_BATCH steps or stops at one that returns
 * false. Most steps cost less than finding the two maps. */
#define PYTHON_BATCH 8
#define PYTHON_STEPS(name, step)                                                                   \
    __noinline int name(void)                                                                      \
    {                                                                                              \
        struct walk *walk = this_walk();                                                           \
        struct python_walk *python = python_walk();                                                \
        if (!walk || !python)                                                                      \
            return false;                                                                          \
        _Pragma("nounroll") for (int i = 0; i < PYTHON_BATCH;                                      \
                                 i++) if (!step(walk, python)) return false;                       \
        return true;                                                                               \
    }
#define PYTHON_REPEAT(limit, name) REPEAT(((limit) + PYTHON_BATCH - 1) / PYTHON_BATCH, name())

/* Sets `frame` and `cframe` if `thread` is the sampled thread's state, and is running code. */
static __noinline bool python_enter_thread(const struct walk *walk, struct python_walk *python)
{
    const struct python_layout *layout = &python->process.layout;
    if (read_user(python->object, layout->thread_id + sizeof(__u64), python->thread) ||
        walk->thread_pointer - python_field(python, layout->thread_id) >= PTHREAD_BYTES)
        return false;
    python->cframe = python_field(python, layout->thread_cframe);
    python->frame = layout->thread_frame ? python_field(python, layout->thread_frame)
                                         : python_read(python->cframe + layout->cframe_frame);
    return python->frame;
}

static __always_inline bool python_search_step(const struct walk *walk, struct python_walk *python)
{
    if (!python->thread) {
        if (!python->interpreter)
            return false;
        python->thread = python_read(python->interpreter + python->first_thread);
        python->interpreter = python_read(python->interpreter + python->next_interpreter);
        return true;
    }
    if (python_enter_thread(walk, python))
        return false;
    python->thread = python_field(python, python->process.layout.next_thread);
    return true;
}
PYTHON_STEPS(python_search_steps, python_search_step)

static __always_inline __u32 python_offset(const struct python_process *process, __u8 offset)
{
    return process->minor >= 13 ? python_read(process->runtime + offset) : offset;
}

static __always_inline bool python_find_thread(const struct walk *walk, struct python_walk *python)
{
    const struct python_process *process = &python->process;
    __u32 slot = python_mix(walk->thread_pointer, (__u64)walk->sample.header.pid << 8) %
                 PYTHON_KNOWN_THREADS;
    __u64 *known = bpf_map_lookup_elem(&python_threads, &slot);
    if (!known)
        return false;
    python->frame = 0;
    python->thread = *known;
    if (python->thread && python_enter_thread(walk, python))
        return true;

    python->thread = 0;
    python->interpreter =
        python_read(process->runtime + python_offset(process, process->layout.first_interpreter));
    python->next_interpreter = python_offset(process, process->layout.next_interpreter);
    python->first_thread = python_offset(process, process->layout.first_thread);
    PYTHON_REPEAT(PYTHON_SEARCH_STEPS, python_search_steps);
    if (python->frame)
        *known = python->thread;
    return python->frame;
}

/* Of the frame in `object`, in instructions. A frame that has not started is before the first. */
static __always_inline __u64 python_position(const struct python_walk *python, __u64 code)
{
    const struct python_layout *layout = &python->process.layout;
    __s64 bytes;
    if (layout->code_instructions)
        bytes = python_field(python, layout->frame_position) - code - layout->code_instructions;
    else
        bytes = (__s64)(__s32)python_int_field(python, layout->frame_position) *
                (python->process.minor == 9 ? 1 : 2);
    __u64 position = bytes < 0 ? 0 : (__u64)bytes / 2;
    return position < PYTHON_NO_POSITION ? position : PYTHON_NO_POSITION;
}

/* Appends a word, if `code` is a code object. */
__noinline int python_push_frame(__u64 code, __u64 position)
{
    struct python_walk *python = python_walk();
    if (!python || read_user(python->object, PYTHON_CODE_BYTES, code) ||
        python_field(python, PYTHON_OBJECT_TYPE) != python->process.code_type)
        return false;
    /* From 3.13 on, a hidden frame checks what __init__ returns. Its file is its name. */
    const struct python_layout *layout = &python->process.layout;
    if (python->process.minor >= 13 &&
        python_field(python, layout->code_file) == python_field(python, layout->code_name) &&
        !python_int_field(python, layout->code_first_line))
        return true;

    __u64 word =
        FRAME_WORD(WORD_PYTHON, python_code_id(python, code) << PYTHON_POSITION_BITS | position);
    __u32 index = python->count++ % MAX_PYTHON_FRAMES;
    python->words[index] = word;
    python->anchors[index] = 0;
    return true;
}

static __always_inline void python_end_group(struct python_walk *python, __u64 anchor)
{
    if (python->group < python->count)
        python->anchors[python->group % MAX_PYTHON_FRAMES] = anchor;
    python->group = python->count;
}

static __always_inline bool python_frame_step(const struct walk *walk, struct python_walk *python)
{
    const struct python_layout *layout = &python->process.layout;
    __u64 frame = python->frame, minor = python->process.minor;
    if (!frame || python->broken || python->count >= MAX_PYTHON_FRAMES)
        return false;
    __u8 last = layout->frame_entry ? layout->frame_entry : layout->frame_position;
    python->broken = read_user(python->object, (last & ~7) + sizeof(__u64), frame);
    if (python->broken)
        return false;
    python->frame = python_field(python, layout->frame_caller);
    __u8 entry = python->object[layout->frame_entry];
    if (minor >= 12 && entry >= PYTHON_OWNED_BY_C) {
        python_end_group(python, frame);
        return true;
    }

    __u64 code = python_field(python, layout->frame_code) & ~7ULL; /* 3.14 tags the pointer */
    python->broken = !python_push_frame(code, python_position(python, code));
    if (minor == 10 || (minor == 11 && entry)) {
        python_end_group(python, python->cframe);
        python->cframe = python_read(python->cframe + layout->cframe_caller);
    }
    return true;
}
PYTHON_STEPS(python_frame_steps, python_frame_step)

static __always_inline bool word_is_in(__u64 word, __u64 start, __u64 size)
{
    return WORD_KIND(word) <= WORD_INSTRUCTION && WORD_VALUE(word) - start < size;
}

static __always_inline bool python_anchor_step(const struct walk *walk, struct python_walk *python)
{
    __u64 native = python->next_native++;
    KEEP_IN_REGISTER(native);
    if (native >= MAX_FRAME_WORDS || native >= walk->sample.word_count ||
        python->group >= python->count)
        return false;
    if (word_is_in(walk->words[native], python->process.eval_start, python->process.eval_size))
        python->anchors[python->group++ % MAX_PYTHON_FRAMES] = walk->word_sps[native];
    return true;
}
PYTHON_STEPS(python_anchor_steps, python_anchor_step)

/* Takes whichever comes first from the leaf: the next native frame or the next Python frame. */
static __always_inline bool python_merge_step(const struct walk *walk, struct python_walk *python)
{
    __u64 native = python->next_native, merged = python->merged_count;
    KEEP_IN_REGISTER(native);
    KEEP_IN_REGISTER(merged);
    if (merged >= MAX_FRAME_WORDS)
        return false;
    bool python_left = python->next_python < python->count;
    __u32 next = python->next_python % MAX_PYTHON_FRAMES, anchor = python->anchors[next];

    if (native < MAX_FRAME_WORDS && native < walk->sample.word_count) {
        __u64 word = walk->words[native];
        if (!python_left || WORD_KIND(word) == WORD_KERNEL ||
            (anchor && (__s32)(walk->word_sps[native] - anchor) <= 0)) {
            python->next_native++;
            python->merged[merged] = word;
            python->merged_count +=
                !word_is_in(word, python->process.code_start, python->process.code_size);
            return true;
        }
    }
    if (!python_left)
        return false;
    python->merged[merged] = python->words[next];
    python->merged_count++;
    python->next_python++;
    return true;
}
PYTHON_STEPS(python_merge_steps, python_merge_step)

__noinline int python_keep_merged(void)
{
    struct walk *walk = this_walk();
    const struct python_walk *python = python_walk();
    if (!walk || !python)
        return 0;
    walk->sample.word_count = python->merged_count;
#pragma nounroll
    for (__u64 at = 0; at < WORD_ROOM && at < python->merged_count; at += WORD_BLOCK)
        __builtin_memcpy(&walk->words[at], &python->merged[at], WORD_BLOCK * sizeof(__u64));
    return 0;
}

/* Global, so that the verifier checks it once, apart from the native walk. */
__noinline int unwind_python(void)
{
    struct walk *walk = this_walk();
    struct python_walk *python = python_walk();
    if (!walk || !python)
        return 0;
    const struct python_process *process =
        bpf_map_lookup_elem(&python_processes, &walk->code.runtime.key);
    if (!process)
        return 0;
    python->process = *process;
    const __u64 *seed = sole_value(&python_seed);
    if (!seed || !python_find_thread(walk, python))
        return 0;

    python->salt = python_mix(*seed, walk->sample.header.target);
    python->count = python->group = python->next_native = python->broken = 0;
    PYTHON_REPEAT(2 * MAX_PYTHON_FRAMES, python_frame_steps);
    if (python->broken)
        walk->sample.truncation = TRUNCATED_PYTHON_FRAME;
    if (!python->count)
        return 0;
    if (python->process.minor == 9)
        PYTHON_REPEAT(MAX_FRAME_WORDS, python_anchor_steps);

    python->next_native = python->next_python = python->merged_count = 0;
    PYTHON_REPEAT(MAX_FRAME_WORDS + MAX_PYTHON_FRAMES, python_merge_steps);
    python_keep_merged();
    if (!python->broken && (python->frame || python->merged_count == MAX_FRAME_WORDS))
        walk->sample.truncation = TRUNCATED_TOO_DEEP;
    return 0;
}
