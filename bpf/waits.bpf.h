/* Accounts for the time that threads spend off the CPU.
 *
 * A stack is taken as its thread leaves the CPU, before the length of the wait is known. Under
 * heavy switching only one wait in `odds` is taken. Its first SHORT_WAIT_NS count `odds` times,
 * and the rest once. The rest of the waits that were passed over is found by a scan of all threads,
 * about once a second, where each counts for the time between scans. The sum is unbiased, and no
 * long wait is ever multiplied. */
#pragma once

#include "bpf/ring.bpf.h"
#include "bpf/switch_clock.bpf.h"
#include "bpf/targets.bpf.h"

#define SHORT_WAIT_NS 10000000ULL
#define LONG_AGO 1 /* the start of a wait that began before its thread was tracked */

/* A load is a count of events that is halved every 2^27 ns. One up to its allowance is taken whole,
 * and above it about five times the allowance are taken each second. From HEAVY_ODDS on, the
 * switches themselves cost enough that half as many are. */
#define LOAD_PERIOD_BITS 27
#define HEAVY_ODDS 32
#define LEAST_THREAD_ALLOWANCE 16
#define CPU_ALLOWANCE 64
#define SCAN_ALLOWANCE 16 /* of new waits that a scan finds without a stack */

#define UNIT_GAIN 256
#define STEERING_NS (1LL << 26) /* a balance of this much doubles the gain */
#define MAX_STEERING 2

#define TASK_EXITING 4 /* PF_EXITING */

struct load {
    __u32 level, period;
};

struct wait_state {
    __u64 started;   /* of the present wait, which it also identifies; 0 on the CPU */
    __u64 cpu_time;  /* the thread's, at that moment */
    __u64 described; /* the wait whose stack the agent holds */
    __u64 counted;   /* until when, for a wait that was taken at its start; else 0 */
    __u64 owed;      /* counted, but not yet sent */
    __s64 balance;   /* the short parts of all its waits, less what has been counted for them */
    __u32 gain;      /* for the short part of this one */
    __u32 allowance;
    struct load load;

    /* What the agent's stack was walked with, since a later walk may give a better one. */
    __u64 cut_by_serial; /* of the process's mappings, if the stack is truncated */
    __u32 runtime, target;
    bool provisional; /* tables were still to come */
};

/* Only the threads of targets that want their waits have an entry. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct wait_state);
} wait_states SEC(".maps");

struct cpu_state {
    struct switch_clock clock;
    struct load load;
    __u64 dice;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu_state);
} cpu_states SEC(".maps");

/* Set by the agent for each scan. */
struct wait_scan scan;

/* NULL unless the task is in a target that wants its waits. */
static __always_inline const struct target_settings *wait_settings(struct task_struct *task,
                                                                   struct membership *member)
{
    if (task->flags & TASK_EXITING || !find_target(task, member))
        return NULL;
    const struct target_settings *settings = bpf_map_lookup_elem(&targets, &member->target);
    return settings && settings->waits_since ? settings : NULL;
}

static __always_inline struct wait_state *track_thread(struct task_struct *task,
                                                       const struct target_settings *settings)
{
    struct wait_state *state =
        bpf_task_storage_get(&wait_states, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (state)
        state->allowance = LEAST_THREAD_ALLOWANCE + settings->frequency / 8;
    return state;
}

/* A linear congruential generator, since a helper call at each switch costs far more. */
static __always_inline __u32 roll(struct cpu_state *cpu)
{
    cpu->dice = cpu->dice * 6364136223846793005ULL + 1442695040888963407ULL;
    return cpu->dice >> 32;
}

/* Returns the odds against the `level`th event if it is taken, else 0. */
static __always_inline __u32 draw(__u32 level, __u32 allowance, __u64 random)
{
    if (level <= allowance || !allowance)
        return 1;
    __u32 odds = level / allowance;
    odds <<= odds >= HEAVY_ODDS;
    return random * odds >> 32 ? 0 : odds;
}

static __always_inline __u32 add_load(struct load *load, __u64 now)
{
    __u32 period = now >> LOAD_PERIOD_BITS, halvings = period - load->period;
    if (halvings == -1U) /* the times of switches are rough, and may step back */
        return ++load->level;
    load->level = (halvings < 32 ? load->level >> halvings : 0) + 1;
    load->period = period;
    return load->level;
}

/* A thread that switches often loses its own waits first, and only then do its neighbours. */
static __always_inline __u32 draw_wait(struct wait_state *state, struct cpu_state *cpu, __u64 now)
{
    __u32 odds = draw(add_load(&state->load, now), state->allowance, roll(cpu));
    return odds ? odds * draw(add_load(&cpu->load, now), CPU_ALLOWANCE, roll(cpu)) : 0;
}

/* Taking a stack makes that very wait longer, and likelier to be preempted, which the odds would
 * multiply. So weights are steered towards the thread's true total. The gain is fixed before the
 * wait's length is known, and so favours no stack. */
static __always_inline __u32 wait_gain(const struct wait_state *state, __u32 odds)
{
    __s64 steered = STEERING_NS + state->balance;
    if (odds == 1)
        return UNIT_GAIN;
    if (steered <= 0)
        return 0;
    __u64 bounded = steered < MAX_STEERING * STEERING_NS ? steered : MAX_STEERING * STEERING_NS;
    return bounded * odds * UNIT_GAIN / STEERING_NS;
}

static __always_inline __u64 short_part(const struct wait_state *state, __u64 from, __u64 to)
{
    __u64 short_end = state->started + SHORT_WAIT_NS, end = to < short_end ? to : short_end;
    return from < end ? end - from : 0;
}

/* What a part of a wait that was taken at its start stands for. */
static __always_inline __u64 wait_weight(const struct wait_state *state, __u64 from, __u64 to)
{
    if (!from || to <= from)
        return 0;
    __u64 multiplied = short_part(state, from, to);
    return to - from - multiplied + multiplied * state->gain / UNIT_GAIN;
}

static __always_inline void send_wait_time(struct task_struct *task, __u64 now, __u64 weight,
                                           bool ended)
{
    struct wait_time_record record = {
        .header = {.time = now, .type = RECORD_WAIT_TIME, .subject = task->pid},
        .weight = weight,
        .ended = ended,
    };
    if (!send_record(&record, sizeof record, false))
        __sync_fetch_and_add(&samples_overflowed, 1);
}

/* Some kernels now and then report no switch to a thread, so a wait may end only when the thread
 * next leaves the CPU. `has_run` then dates its end by the CPU time used since. */
static __always_inline void end_wait(struct wait_state *state, struct task_struct *task,
                                     struct instant instant, bool has_run)
{
    if (!state->started)
        return;
    bool is_described = state->described == state->started;
    __u64 now = is_described ? bpf_ktime_get_ns() : instant.time;
    __u64 end = now - (has_run ? task->se.sum_exec_runtime - state->cpu_time : 0);
    if (state->started != LONG_AGO) {
        __u64 time = short_part(state, state->started, end);
        state->balance += time - (state->counted ? time * state->gain / UNIT_GAIN : 0);
        /* The corrections are for rough times as they are, even if the end comes first. */
        if (!is_described && !has_run)
            state->balance +=
                instant.correction + (end < state->started ? end - state->started : 0);
    }
    if (is_described) {
        __u64 weight = wait_weight(state, __sync_lock_test_and_set(&state->counted, 0), end);
        send_wait_time(task, now, weight + __sync_lock_test_and_set(&state->owed, 0), true);
    }
    state->started = state->described = state->counted = state->owed = 0;
}

/* Adds to `owed` what this scan stands for. False if it passes over the wait. The thread may wake
 * on another CPU meanwhile, and whoever swaps `counted` counts that time. */
static __always_inline bool count_scanned_wait(struct wait_state *state, __u64 waits_since)
{
    __u64 counted = state->counted, now = bpf_ktime_get_ns(), weight;
    if (counted) {
        weight = wait_weight(state, counted, now);
        if (__sync_val_compare_and_swap(&state->counted, counted, now) != counted)
            return false;
    } else {
        __u64 from = scan.previous > waits_since ? scan.previous : waits_since;
        if (now < state->started + SHORT_WAIT_NS || scan.time <= from)
            return false;
        bool is_new = state->started > scan.previous && state->started != LONG_AGO;
        weight = scan.time - from;
        if (is_new)
            weight *= draw(++scan.new_waits, SCAN_ALLOWANCE, bpf_get_prandom_u32());
    }
    __sync_fetch_and_add(&state->owed, weight);
    return weight;
}
