/* Makes a walker: a BPF object that adds the user frames to samples, for one kind of process.
 *
 * Its file defines `unwind` and says WALKER(name), which gives a program for each place where a
 * stack is taken. The agent loads each apart, so one that the verifier refuses costs no other. */
#pragma once

#include "bpf/capture.bpf.h"
#include "bpf/user_frames.bpf.h"
#include "bpf/waits.bpf.h"

/* Walks that a scan may make for waits that an earlier scan has seen. The rest keep their time. */
#define MAX_SCAN_WALKS 512

/* The agent learns of a dlopen when it next wakes, which a sample in the library brings on. Code
 * that is generated looks the same, so a process may do that ever more rarely. */
static __always_inline bool stray_is_news(const struct walk *walk)
{
    struct process_code *code = bpf_map_lookup_elem(&processes, &walk->sample.header.pid);
    __u64 strays = code ? code->strays++ : 0;
    return !(strays & (strays - 1));
}

static __always_inline bool send_sample(struct walk *walk, bool urgent)
{
    __u64 count = walk->sample.word_count;
    KEEP_IN_REGISTER(count);
    if (count <= MAX_FRAME_WORDS &&
        send_record(&walk->sample, sizeof walk->sample + count * sizeof(__u64), urgent))
        return true;
    COUNT(shared.samples_overflowed, 1);
    return false;
}

static __always_inline bool finish_sample(void *context, struct walk *walk)
{
    bool urgent = add_user_frames(context, walk) &&
                  (!walk->code.serial || walk->urgent || (walk->strayed && stray_is_news(walk)));
    return send_sample(walk, urgent);
}

static __always_inline void note_stack(struct wait_state *state, const struct walk *walk)
{
    __u32 truncation = walk->sample.truncation;
    state->provisional =
        truncation == TRUNCATED_NEW_PROCESS || truncation == TRUNCATED_TABLE_PENDING;
    state->cut_by_serial = truncation ? walk->code.serial : 0;
    state->target = walk->sample.header.target;
    state->runtime = walk->code.runtime.kind;
}

static __always_inline int walk_at_timer(void *context)
{
    struct walk *walk = this_walk();
    if (walk)
        finish_sample(context, walk);
    return 0;
}

/* The walk holds up the next thread, which may be the one waited for, so it is no part of the wait.
 * If the CPU goes idle instead, whatever is waited for goes on meanwhile. */
static __always_inline int walk_at_switch(__u64 *arguments)
{
    struct walk *walk = this_walk();
    if (!walk)
        return 0;
    struct wait_state *state = find_wait_state((void *)arguments[1]);
    if (!state || !finish_sample(arguments, walk))
        return 0;
    note_stack(state, walk);
    state->started = walk->idle_from ? walk->idle_from : bpf_ktime_get_ns();
    state->taken = state->wait;
    return 0;
}

/* What an iterator's program returns. With AGAIN the agent's read ends, and its next one starts at
 * the same task. */
enum {
    ITERATOR_NEXT,
    ITERATOR_AGAIN
};

/* Counts the wait of a thread that the first pass has left to this one. True if it is to be walked.
 */
static __always_inline bool count_deferred_wait(struct wait_state *state, struct task_struct *task)
{
    struct wait_scan *scan = &shared.scan;
    if (!state->deferred || !(scan->served & 1U << state->walker))
        return false;
    state->deferred = false;
    if (BPF_CORE_READ_BITFIELD(task, on_cpu) || CURRENT(state->wait) == state->settled ||
        !count_scanned_wait(state))
        return false;
    __u32 pid = visible_pid(task);
    if (wants_stack(state, state->scanned, bpf_map_lookup_elem(&processes, &pid)) &&
        (state->started > scan->previous || scan->last || scan->walks++ < MAX_SCAN_WALKS))
        return true;
    report_scanned_wait(state, task);
    return false;
}

/* A walker's pass of a scan. It walks a thread once more for each page that has to be copied. */
static __always_inline int walk_waiting(struct task_struct *task, bool may_sleep)
{
    struct copying *copying = &shared.copying;
    struct walk *walk = this_walk();
    if (!walk || !task)
        return ITERATOR_NEXT;
    struct wait_state *state = find_wait_state(task);
    if (!state)
        return ITERATOR_NEXT;

    if (copying->task == (__u32)task->pid) {
        index_copied_page();
    } else {
        if (!count_deferred_wait(state, task))
            return ITERATOR_NEXT;
        describe_wait(walk, task, &state->member, state->scanned);
        start_walk(walk, task, true, bpf_get_task_stack(task, walk->words, KERNEL_STACK_BYTES, 0));
        copying->visit++;
        copying->count = 0;
    }
    copying->missing = copying->task = 0;
    add_user_frames(NULL, walk);

    /* If the thread has run meanwhile, the stack may be torn. */
    bool still_waiting = is_still_in(state, state->scanned);
    if (still_waiting && copying->missing && copying->count < MAX_COPIED_PAGES) {
        copying->task = task->pid;
        if (may_sleep)
            copy_missing_page(task);
        else
            copying->thread = visible_thread_id(task);
        return ITERATOR_AGAIN;
    }
    if (still_waiting && send_sample(walk, true)) {
        note_stack(state, walk);
        state->runtime = state->walker; /* the process may have got another since the first pass */
        state->described = state->scanned;
    }
    report_scanned_wait(state, task);
    return ITERATOR_NEXT;
}

/* The agent finds these by their endings. It loads `copying` if it can, and else `waiting`. */
#define WALKER(name)                                                                               \
    SEC("perf_event") int name##_sample(void *context)                                             \
    {                                                                                              \
        return walk_at_timer(context);                                                             \
    }                                                                                              \
    SEC("tp_btf/sched_switch") int name##_switch(__u64 *arguments)                                 \
    {                                                                                              \
        return walk_at_switch(arguments);                                                          \
    }                                                                                              \
    SEC("iter.s/task") int name##_copying(struct bpf_iter__task *context)                          \
    {                                                                                              \
        return walk_waiting(context->task, true);                                                  \
    }                                                                                              \
    SEC("iter/task") int name##_waiting(struct bpf_iter__task *context)                            \
    {                                                                                              \
        return walk_waiting(context->task, false);                                                 \
    }
