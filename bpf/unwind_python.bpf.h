/* Adds CPython's frames to a finished native walk, in place of the interpreter's own.
 *
 * One run of the interpreter's main loop executes a group of Python frames. Since 3.10 each run
 * keeps a structure on the C stack, whose address says where among the native frames its group
 * belongs, and among other interpreters' groups. Before that, each native frame of the main loop is
 * one Python frame. */
#pragma once

#include "bpf/python_code.bpf.h"
#include "bpf/python_collector.bpf.h"
#include "bpf/python_threads.bpf.h"

#define PYTHON_OWNED_BY_C 3 /* and above: a frame that only marks the start of a group */
#define PYTHON_FRAME_STEPS (2 * MAX_MERGED_FRAMES)
#define PYTHON_LAYOUT_FIELDS (sizeof(struct python_layout) / sizeof(__u16))

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_PYTHON_PROCESSES);
    __type(key, __u32);
    __type(value, struct python_process);
} python_processes SEC(".maps");

static __always_inline struct python_process *python_process(const struct walk *walk)
{
    return bpf_map_lookup_elem(&python_processes, &walk->code.runtime.key);
}

static __always_inline bool python_layout_is_known(const struct python_layout *layout)
{
    __u16 all = 0;
#pragma unroll
    for (__u32 i = 0; i < PYTHON_LAYOUT_FIELDS; i++)
        all |= ((const __u16 *)layout)[i];
    return !(all & PYTHON_PUBLISHED);
}

/* Replaces one field of the process's layout with what the interpreter publishes there. */
__noinline int python_learn_offset(__u64 index)
{
    const struct walk *walk = this_walk();
    struct python_process *process = walk ? python_process(walk) : NULL;
    if (!process || index >= PYTHON_LAYOUT_FIELDS)
        return false;
    volatile __u16 *field = (__u16 *)&process->layout + index;
    __u16 place = *field, offset;
    if ((place & PYTHON_PUBLISHED) &&
        !read_user(&offset, sizeof offset, process->runtime + (place & ~PYTHON_PUBLISHED)))
        *field = offset & ~PYTHON_PUBLISHED;
    return true;
}

/* Of a frame whose code object is in `object`, in instructions. `position` and `copy` are the
 * frame's fields. */
static __always_inline __u64 python_position(const struct python_walk *python, __u64 code,
                                             __u64 position, __u32 copy)
{
    const struct python_layout *layout = &python->process.layout;
    __s64 bytes;
    if (!layout->code_instructions)
        bytes = (__s64)(__s32)position * (python->process.minor < 10 ? 1 : 2);
    else if (layout->code_copies && copy) /* free-threaded from 3.14: a copy for each thread */
        bytes = position - user_word(python_field(python, layout->code_copies) + 8 + 8ULL * copy);
    else
        bytes = position - code - layout->code_instructions;
    if (bytes < 0)
        return PYTHON_NOT_STARTED;
    return (__u64)bytes / 2 < PYTHON_NOT_STARTED ? (__u64)bytes / 2 : PYTHON_NO_POSITION;
}

/* Appends a word for the frame in `object`, if it has a code object. */
__noinline int python_push_frame(void)
{
    struct python_walk *python = python_walk();
    struct merge *merge = this_merge();
    if (!python || !merge)
        return false;
    const struct python_layout *layout = &python->process.layout;
    __u64 code = python_field(python, layout->frame_code) & ~7ULL; /* 3.14 tags the pointer */
    __u64 position = python_field(python, layout->frame_position);
    __u32 copy = python_int_field(python, layout->frame_copy);
    if (!python_read(python, code, layout->code_copies ?: layout->code_lines) ||
        python_field(python, layout->object_type) != python->process.code_type)
        return false;
    /* From 3.13 on, a hidden frame checks what __init__ returns. Its file is its name. */
    if (python->process.minor >= 13 &&
        python_field(python, layout->code_file) == python_field(python, layout->code_name) &&
        !python_int_field(python, layout->code_first_line))
        return true;

    position = python_position(python, code, position, copy);
    merge_push(merge, FRAME_WORD(WORD_PYTHON,
                                 python_code_id(python, code) << PYTHON_POSITION_BITS | position));
    return true;
}

static __always_inline bool python_read_frame(struct python_walk *python, __u64 frame)
{
    const struct python_layout *layout = &python->process.layout;
    return python_read(python, frame, layout->frame_entry ?: layout->frame_position);
}

static __always_inline __u8 python_frame_entry(const struct python_walk *python)
{
    return python->object[(__u8)python->process.layout.frame_entry];
}

/* Moves `cursor` to the frame that marks the start of its group. */
static __always_inline bool python_entry_step(const struct walk *walk, struct python_walk *python)
{
    if (!python->reads_left || !python_read_frame(python, python->cursor) ||
        python_frame_entry(python) >= PYTHON_OWNED_BY_C)
        return false;
    python->reads_left--;
    python->cursor = python_field(python, python->process.layout.frame_caller);
    return true;
}
WALK_STEPS(python_entry_steps, python_entry_step, python_walk)

/* Makes a state the current one if its next frame is nearer to the leaf than `end`. */
__noinline int python_consider_state(__u32 index)
{
    struct python_walk *python = python_walk();
    if (!python || index >= python->state_count)
        return false;
    struct python_state *state = python_state(python, index);
    if (!state->frame)
        return true;
    if (!state->place && python->state_count > 1) {
        python->cursor = python->process.minor >= 12 ? state->frame : state->cframe;
        if (python->process.minor >= 12)
            REPEAT_STEPS(MAX_MERGED_FRAMES, python_entry_steps);
        state->place = python->cursor;
    }
    if (state->place <= python->end) {
        python->end = state->place;
        python->current = index;
        python->frame = state->frame;
        python->cframe = state->cframe;
    }
    return true;
}

static __always_inline void python_choose_state(struct python_walk *python)
{
    python->frame = 0;
    python->end = -1ULL;
    REPEAT(MAX_PYTHON_STATES, python_consider_state(round));
}

/* The next group may be another interpreter's. */
__noinline int python_leave_state(void)
{
    struct python_walk *python = python_walk();
    if (!python)
        return 0;
    struct python_state *state = python_state(python, python->current);
    state->frame = python->frame;
    state->cframe = python->cframe;
    state->place = 0;
    python_choose_state(python);
    return 0;
}

static __always_inline bool python_frame_step(const struct walk *walk, struct python_walk *python)
{
    const struct python_layout *layout = &python->process.layout;
    __u64 frame = python->frame, minor = python->process.minor;
    struct merge *merge = this_merge();
    if (!merge || !frame || python->broken || merge->count >= MAX_MERGED_FRAMES)
        return false;
    python->broken = !python_read_frame(python, frame);
    if (python->broken)
        return false;
    python->frame = python_field(python, layout->frame_caller);
    __u8 entry = python_frame_entry(python);
    bool ends_group =
        minor >= 12 ? entry >= PYTHON_OWNED_BY_C : minor == 10 || (minor == 11 && entry);
    if (minor >= 12 && ends_group) {
        merge_end_group(merge, frame);
    } else {
        /* A generator that is yielding has let go of its caller, and is still the current frame. */
        python->broken = !python_push_frame() || (minor >= 11 && !ends_group && !python->frame);
        if (ends_group) {
            merge_end_group(merge, python->cframe);
            python->cframe = user_word(python->cframe + layout->cframe_caller);
        }
    }
    if (python->state_count > 1 && (ends_group || !python->frame))
        python_leave_state();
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
    if (python_is_main_loop(python, walk->words[native]))
        merge->anchors[merge->group++ % MAX_MERGED_FRAMES] = walk->word_sps[native];
    return true;
}
WALK_STEPS(python_anchor_steps, python_anchor_step, python_walk)

/* False if the sampled thread is running no Python code. */
__noinline int python_begin(void)
{
    struct walk *walk = this_walk();
    struct python_walk *python = python_walk();
    const __u64 *seed = sole_value(&python_seed);
    if (!walk || !python || !seed)
        return false;
    python->salt = python_mix(*seed, walk->sample.header.target);
    const struct python_process *process = python_process(walk);
    if (!process)
        return false;
    python->process = *process;
    if (!python_layout_is_known(&python->process.layout)) {
        REPEAT(PYTHON_LAYOUT_FIELDS, python_learn_offset(round));
        python->process = *process;
        if (!python_layout_is_known(&python->process.layout))
            return false;
    }
    python_find_states(python);
    python->broken = false;
    python->reads_left = PYTHON_FRAME_STEPS;
    python_choose_state(python);
    return python->frame != 0;
}

/* Global, so that the verifier checks it once, apart from the native walk. */
__noinline int unwind_python(void)
{
    struct walk *walk = this_walk();
    struct python_walk *python = python_walk();
    struct merge *merge = this_merge();
    if (!walk || !python || !merge || !python_begin())
        return 0;
    const struct python_state *innermost = python_state(python, python->current);
    merge_begin(merge);
    REPEAT_STEPS(PYTHON_FRAME_STEPS, python_frame_steps);
    if (merge->count)
        python_find_collector(innermost->thread, innermost->interpreter);
    if (python->broken)
        walk->sample.truncation = TRUNCATED_PYTHON_FRAME;
    if (!merge->count)
        return 0;
    if (python->process.minor < 10)
        REPEAT_STEPS(MAX_FRAME_WORDS, python_anchor_steps);

    bool fits = merge_frames(python->process.code_start, python->process.code_size);
    if (!python->broken && (python->frame || !fits))
        walk->sample.truncation = TRUNCATED_TOO_DEEP;
    return 0;
}
