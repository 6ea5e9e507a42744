/* Finds the sampled thread's states: one in each interpreter that it is running.
 *
 * A state names the thread that made it. Before 3.13, though, any thread that enters a
 * sub-interpreter borrows its first state, so there only the C stack says who is running it. */
#pragma once

#include "bpf/python_walk.bpf.h"

#define PYTHON_SEARCH_STEPS 4096 /* interpreters and threads */
#define PYTHON_KNOWN_THREADS 4096

/* pthread_self() is the thread pointer on x86-64, and a little below it on arm64. */
#define PTHREAD_BYTES 4096

/* Where a thread's state was last found. Only a hint, which is checked on each use. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, PYTHON_KNOWN_THREADS);
    __type(key, __u32);
    __type(value, __u64);
} python_threads SEC(".maps");

/* Stops at a word that points to `frame`. */
static __always_inline bool python_frame_scan_step(struct walk *walk, struct python_walk *python)
{
    if (python_scan_is_over(walk, python) || stack_word(walk, python->cursor) == python->frame)
        return false;
    python->cursor += sizeof(__u64);
    return true;
}
WALK_STEPS(python_frame_scan_steps, python_frame_scan_step, python_walk)

/* For the state in `object`: where on the sampled thread's stack it is running, or 0 if it is not.
 * Only the order of places matters. */
static __always_inline __u64 python_find_place(struct walk *walk, struct python_walk *python)
{
    const struct python_layout *layout = &python->process.layout;
    bool made_here = walk->thread_pointer - python_field(python, layout->thread_id) < PTHREAD_BYTES;
    bool in_main = !python->search.next_interpreter;
    if (layout->thread_cframe) {
        __u64 height = python->cframe - walk->registers[REGISTER_SP];
        __u64 size = python_stack_size(walk);
        bool ours = height < size || (made_here && (in_main || (!size && height < LARGEST_FRAME)));
        return ours ? python->cframe : 0;
    }
    if (python->process.minor >= 13 || in_main || python_field(python, PYTHON_THREAD_NEXT))
        return made_here ? -1ULL - !in_main : 0;
    if (!python->frame)
        return 0;
    python_begin_scan(walk, python);
    REPEAT_STEPS(PYTHON_SCANNED_BYTES / sizeof(__u64), python_frame_scan_steps);
    return python_scan_is_over(walk, python) ? 0 : python->cursor;
}

/* Adds `thread` to the states if the sampled thread is running code in it. Leaves it in `object`.
 */
__noinline int python_take_state(__u64 thread)
{
    struct walk *walk = this_walk();
    struct python_walk *python = python_walk();
    if (!walk || !python)
        return false;
    const struct python_layout *layout = &python->process.layout;
    if (!python_read(python, thread, layout->thread_id) ||
        python_field(python, PYTHON_THREAD_INTERPRETER) != python->search.interpreter)
        return false;
    python->cframe = python_field(python, layout->thread_cframe);
    python->frame = python_field(python, layout->thread_frame);
    __u64 place = python_find_place(walk, python);
    if (!place)
        return false;
    if (!layout->thread_frame)
        python->frame = user_word(python->cframe + layout->cframe_frame);
    if (!python->frame || (layout->thread_base_frame &&
                           python->frame == python_field(python, layout->thread_base_frame)))
        return false;
    *python_state(python, python->state_count++) =
        (struct python_state){thread, python->search.interpreter, python->frame, python->cframe,
                              python->process.minor < 10 ? place : 0};
    return true;
}

static __always_inline __u64 *python_hint(const struct walk *walk, const struct python_walk *python)
{
    __u64 hash = python_mix(walk->thread_pointer, (__u64)walk->sample.header.pid << 8);
    __u32 slot = python_mix(hash, python->search.interpreter) % PYTHON_KNOWN_THREADS;
    return bpf_map_lookup_elem(&python_threads, &slot);
}

/* Interpreters are listed from the newest, so the main one is the last. */
__noinline int python_search_interpreter(void)
{
    struct walk *walk = this_walk();
    struct python_walk *python = python_walk();
    if (!walk || !python)
        return false;
    const struct python_layout *layout = &python->process.layout;
    __u64 interpreter = python->search.interpreter = python->search.next_interpreter;
    if (!interpreter || python->state_count >= MAX_PYTHON_STATES)
        return false;
    python->search.next_interpreter = user_word(interpreter + layout->next_interpreter);
    const __u64 *hint = python_hint(walk, python);
    if (!hint || !*hint || !python_take_state(*hint))
        python->search.thread = user_word(interpreter + layout->first_thread);
    return true;
}

static __always_inline bool python_search_step(const struct walk *walk, struct python_walk *python)
{
    __u64 thread = python->search.thread;
    if (!thread)
        return python_search_interpreter();
    if (!python_take_state(thread)) {
        python->search.thread = python_field(python, PYTHON_THREAD_NEXT);
        return true;
    }
    __u64 *hint = python_hint(walk, python);
    if (hint)
        *hint = thread;
    python->search.thread = 0;
    return true;
}
WALK_STEPS(python_search_steps, python_search_step, python_walk)

static __always_inline void python_find_states(struct python_walk *python)
{
    const struct python_process *process = &python->process;
    python->state_count = python->search.thread = 0;
    python->search.next_interpreter =
        user_word(process->runtime + process->layout.first_interpreter);
    REPEAT_STEPS(PYTHON_SEARCH_STEPS, python_search_steps);
}
