/* What is kept for each thread whose waits are measured. waits.bpf.h has the method. */
#pragma once

#include "bpf/ring.bpf.h"
#include "bpf/targets.bpf.h"

/* How long a waiting thread's time is held back while its stack may yet improve. */
#define MAX_OWED_NS 10000000000ULL

#define CURRENT(field) (*(volatile __u64 *)&(field))

struct load {
    __u32 level, period;
};

/* A thread may wake on another CPU during a scan, and there is no atomic exchange on older kernels.
 * So the switches and the scans have their own fields, and each says which wait it means. */
struct wait_state {
    __u64 wait;     /* the number of the present wait, or the last */
    __u64 started;  /* 0 on the CPU */
    __u64 cpu_time; /* the thread's, at that moment */
    __u64 taken;    /* the last wait whose stack was taken at its start */
    __s64 balance;  /* the short parts of all its waits, less what has been counted for them */
    __u32 gain;     /* for the short part of that one */
    __u32 allowance;
    struct load load;

    __u64 scanned;   /* the last wait that a scan has counted */
    __u64 found;     /* its weight so far */
    __u64 sent;      /* the part of that which the agent has been sent */
    __u64 described; /* the last wait whose stack a scan has sent */
    __u64 unseen;    /* the last wait after which a scan found it neither running nor waiting */

    /* From a scan's first pass to its walker's. */
    bool deferred;
    __u32 walker;
    __u64 settled; /* the wait that the first pass has counted, or 0 */
    __u64 waits_since;
    struct membership member;

    /* What the agent's stack was walked with, since a later walk may give a better one. */
    __u64 cut_by_serial; /* of the process's mappings, if the stack is truncated */
    __u32 runtime, target;
    bool provisional; /* tables were still to come */
};

/* Only the threads of targets that want their waits have an entry. Without the task helpers, the
 * agent makes this a hash by thread id. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct wait_state);
} wait_states SEC(".maps");

static __always_inline struct wait_state *find_wait_state(struct task_struct *task)
{
    if (settings.has_task_helpers)
        return bpf_task_storage_get(&wait_states, task, NULL, 0);
    int id = task->pid;
    return bpf_map_lookup_elem(&wait_states, &id);
}

static __always_inline struct wait_state *add_wait_state(struct task_struct *task)
{
    if (settings.has_task_helpers)
        return bpf_task_storage_get(&wait_states, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    struct wait_state *state = find_wait_state(task);
    if (state)
        return state;
    int id = task->pid;
    bpf_map_update_elem(&wait_states, &id, &(struct wait_state){}, BPF_NOEXIST);
    return find_wait_state(task);
}

static __always_inline void remove_wait_state(struct task_struct *task)
{
    int id = task->pid;
    if (settings.has_task_helpers)
        bpf_task_storage_delete(&wait_states, task);
    else if (find_wait_state(task))
        bpf_map_delete_elem(&wait_states, &id);
}

static __always_inline bool is_still_in(const struct wait_state *state, __u64 wait)
{
    return CURRENT(state->started) && CURRENT(state->wait) == wait;
}

/* Whether the agent has a stack for the wait. */
static __always_inline bool is_described(const struct wait_state *state, __u64 wait)
{
    return state->taken == wait || state->described == wait;
}

static __always_inline void send_wait_time(struct task_struct *task,
                                           struct wait_time_record *record)
{
    record->header.type = RECORD_WAIT_TIME;
    record->header.subject = task->pid;
    if (!send_record(record, sizeof *record, false))
        COUNT(shared.samples_overflowed, 1);
}

/* Sends what the scans have found, unless it is better held back. */
static __always_inline void report_scanned_wait(struct wait_state *state, struct task_struct *task)
{
    __u64 wait = state->scanned;
    bool may_improve = state->provisional && shared.scan.reads_memory && !shared.scan.last;
    if (!is_still_in(state, wait) || !is_described(state, wait) ||
        (may_improve && state->found - state->sent <= MAX_OWED_NS))
        return;
    struct wait_time_record record = {{bpf_ktime_get_ns()}, wait, state->sent, state->found};
    send_wait_time(task, &record);
    state->sent = state->found;
}
