/* Adds CPython's frames to a finished native walk, in place of the interpreter's own.
 *
 * One run of the interpreter's main loop executes a group of Python frames. Since 3.10 each run
 * keeps a structure on the C stack, whose address says where among the native frames its group
 * belongs. In 3.9 each native frame of the main loop is one Python frame. */
#pragma once

#include "bpf/merge.bpf.h"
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

/* Sets `frame` and `cframe` if `thread` is the sampled thread's state, and is running code. */
static __noinline bool python_enter_thread(const struct walk *walk, struct python_walk *python)
{
    const struct python_layout *layout = &python->process.layout;
    if (read_user(python->object, layout->thread_id + sizeof(__u64), python->thread) ||
        walk->thread_pointer - python_field(python, layout->thread_id) >= PTHREAD_BYTES)
        return false;
    python->cframe = python_field(python, layout->thread_cframe);
    python->frame = layout->thread_frame ? python_field(python, layout->thread_frame)
                                         : user_word(python->cframe + layout->cframe_frame);
    return python->frame;
}

static __always_inline bool python_search_step(const struct walk *walk, struct python_walk *python)
{
    if (!python->thread) {
        if (!python->interpreter)
            return false;
        python->thread = user_word(python->interpreter + python->first_thread);
        python->interpreter = user_word(python->interpreter + python->next_interpreter);
        return true;
    }
    if (python_enter_thread(walk, python))
        return false;
    python->thread = python_field(python, python->process.layout.next_thread);
    return true;
}
WALK_STEPS(python_search_steps, python_search_step, python_walk)

static __always_inline __u32 python_offset(const struct python_process *process, __u8 offset)
{
    return process->minor >= 13 ? user_word(process->runtime + offset) : offset;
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
        user_word(process->runtime + python_offset(process, process->layout.first_interpreter));
    python->next_interpreter = python_offset(process, process->layout.next_interpreter);
    python->first_thread = python_offset(process, process->layout.first_thread);
    REPEAT_STEPS(PYTHON_SEARCH_STEPS, python_search_steps);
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
    struct merge *merge = this_merge();
    if (merge)
        merge_push(merge, word);
    return true;
}

static __always_inline bool python_frame_step(const struct walk *walk, struct python_walk *python)
{
    const struct python_layout *layout = &python->process.layout;
    __u64 frame = python->frame, minor = python->process.minor;
    struct merge *merge = this_merge();
    if (!merge || !frame || python->broken || merge->count >= MAX_MERGED_FRAMES)
        return false;
    __u8 last = layout->frame_entry ? layout->frame_entry : layout->frame_position;
    python->broken = read_user(python->object, (last & ~7) + sizeof(__u64), frame);
    if (python->broken)
        return false;
    python->frame = python_field(python, layout->frame_caller);
    __u8 entry = python->object[layout->frame_entry];
    if (minor >= 12 && entry >= PYTHON_OWNED_BY_C) {
        merge_end_group(merge, frame);
        return true;
    }

    __u64 code = python_field(python, layout->frame_code) & ~7ULL; /* 3.14 tags the pointer */
    python->broken = !python_push_frame(code, python_position(python, code));
    if (minor == 10 || (minor == 11 && entry)) {
        merge_end_group(merge, python->cframe);
        python->cframe = user_word(python->cframe + layout->cframe_caller);
    }
    return true;
}
WALK_STEPS(python_frame_steps, python_frame_step, python_walk)

static __always_inline bool python_anchor_step(const struct walk *walk, struct python_walk *python)
{
    struct merge *merge = this_merge();
    if (!merge)
        return false;
    __u64 native = merge->next_native++;
    KEEP_IN_REGISTER(native);
    if (native >= MAX_FRAME_WORDS || native >= walk->sample.word_count ||
        merge->group >= merge->count)
        return false;
    if (word_is_in(walk->words[native], python->process.eval_start, python->process.eval_size))
        merge->anchors[merge->group++ % MAX_MERGED_FRAMES] = walk->word_sps[native];
    return true;
}
WALK_STEPS(python_anchor_steps, python_anchor_step, python_walk)

/* Global, so that the verifier checks it once, apart from the native walk. */
__noinline int unwind_python(void)
{
    struct walk *walk = this_walk();
    struct python_walk *python = python_walk();
    struct merge *merge = this_merge();
    if (!walk || !python || !merge)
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
    python->broken = false;
    merge_begin(merge);
    REPEAT_STEPS(2 * MAX_MERGED_FRAMES, python_frame_steps);
    if (python->broken)
        walk->sample.truncation = TRUNCATED_PYTHON_FRAME;
    if (!merge->count)
        return 0;
    if (python->process.minor == 9)
        REPEAT_STEPS(MAX_FRAME_WORDS, python_anchor_steps);

    bool fits = merge_frames(python->process.code_start, python->process.code_size);
    if (!python->broken && (python->frame || !fits))
        walk->sample.truncation = TRUNCATED_TOO_DEEP;
    return 0;
}
