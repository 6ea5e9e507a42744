/* Accounts for the time that threads spend off the CPU.
 *
 * A stack is taken as its thread leaves the CPU, before the length of the wait is known. Under
 * heavy switching only one wait in `odds` is taken. Its first SHORT_WAIT_NS count `odds` times,
 * and the rest once. The rest of the waits that were passed over is found by a scan of all threads,
 * about once a second, where each counts for the time between scans. The sum is unbiased, and no
 * long wait is ever multiplied. */
#pragma once

#include "bpf/native_table.h"
#include "bpf/switch_clock.bpf.h"
#include "bpf/wait_state.bpf.h"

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

/* NULL unless the task is in a target that wants its waits. */
static __always_inline const struct target_settings *wait_settings(struct task_struct *task,
                                                                   struct membership *member)
{
    if (task->flags & TASK_EXITING || !find_target(task, member))
        return NULL;
    const struct target_settings *target = bpf_map_lookup_elem(&targets, &member->target);
    return target && target->waits_since ? target : NULL;
}

static __always_inline struct wait_state *track_thread(struct task_struct *task,
                                                       const struct target_settings *target)
{
    struct wait_state *state = add_wait_state(task);
    if (state)
        state->allowance = LEAST_THREAD_ALLOWANCE + target->frequency / 8;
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

static __always_inline __u64 short_part(__u64 from, __u64 to)
{
    if (to <= from)
        return 0;
    return to - from < SHORT_WAIT_NS ? to - from : SHORT_WAIT_NS;
}

/* What a wait that was taken at its start stands for. */
static __always_inline __u64 wait_weight(__u64 from, __u64 to, __u32 gain)
{
    if (to <= from)
        return 0;
    __u64 multiplied = short_part(from, to);
    return to - from - multiplied + multiplied * gain / UNIT_GAIN;
}

/* Some kernels now and then report no switch to a thread, so a wait may end only when the thread
 * next leaves the CPU. `has_run` then dates its end by the CPU time used since. */
static __always_inline void end_wait(struct wait_state *state, struct task_struct *task,
                                     struct instant instant, bool has_run)
{
    __u64 started = state->started, wait = state->wait;
    if (!started)
        return;
    state->started = 0;
    bool taken = state->taken == wait, described = is_described(state, wait);
    __u64 now = described ? bpf_ktime_get_ns() : instant.time;
    __u64 end = now - (has_run ? task->se.sum_exec_runtime - state->cpu_time : 0);
    if (started != LONG_AGO) {
        __u64 time = short_part(started, end);
        state->balance += time - (taken ? time * state->gain / UNIT_GAIN : 0);
        /* The corrections are for rough times as they are, even if the end comes first. */
        if (!described && !has_run)
            state->balance += instant.correction + (end < started ? end - started : 0);
    }
    if (!described)
        return;
    struct wait_time_record record = {{now}, wait, .ended = true};
    if (state->scanned == wait) {
        record.before = state->sent;
        record.total = state->found;
    }
    if (taken)
        record.total = wait_weight(started, end, state->gain);
    send_wait_time(task, &record);
}

/* Adds to `found` what this scan stands for. False if it passes over the wait. */
static __always_inline bool count_scanned_wait(struct wait_state *state)
{
    struct wait_scan *scan = &shared.scan;
    __u64 wait = CURRENT(state->wait), started = CURRENT(state->started);
    if (!started)
        return false;
    if (state->scanned != wait) {
        CURRENT(state->found) = CURRENT(state->sent) = 0;
        CURRENT(state->scanned) = wait;
    }
    __u64 now = bpf_ktime_get_ns(), weight;
    if (state->taken == wait) {
        __u64 total = wait_weight(started, now, state->gain);
        weight = total > state->found ? total - state->found : 0;
    } else {
        __u64 from = scan->previous > state->waits_since ? scan->previous : state->waits_since;
        if (now < started + SHORT_WAIT_NS || scan->time <= from)
            return false;
        weight = scan->time - from;
        if (started > scan->previous && started != LONG_AGO)
            weight *= draw(++scan->new_waits, SCAN_ALLOWANCE, bpf_get_prandom_u32());
    }
    if (!is_still_in(state, wait))
        return false;
    state->found += weight;
    return weight;
}

/* Whether a scan should send a stack for the wait. `code` is the process's, or NULL. */
static __always_inline bool wants_stack(const struct wait_state *state, __u64 wait,
                                        const struct process_code *code)
{
    if (!is_described(state, wait) || state->target != state->member.target)
        return true;
    return shared.scan.reads_memory &&
           (state->provisional ||
            (code && (code->runtime.kind != state->runtime ||
                      (state->cut_by_serial && state->cut_by_serial != code->serial))));
}
