/* The programs that measure time off the CPU, which the agent loads when a target wants that. */
#include "bpf/waits.bpf.h"
#include "bpf/dispatch.bpf.h"

static __always_inline void take_wait(void *context, struct wait_state *state,
                                      struct task_struct *task, __u32 odds, bool goes_idle)
{
    __u64 before_walk = goes_idle ? bpf_ktime_get_ns() : 0;
    struct membership member = {};
    struct walk *walk = wait_settings(task, &member) ? this_walk() : NULL;
    if (!walk)
        return;
    describe_wait(walk, task, &member, state->wait);
    walk->idle_from = before_walk;
    state->gain = wait_gain(state, odds);
    walk_current_task(context, walk, task, true);
}

SEC("tp_btf/sched_switch")
int follow_switch(__u64 *arguments)
{
    struct task_struct *leaving = (void *)arguments[1], *coming = (void *)arguments[2];
    struct wait_state *ending = find_wait_state(coming), *starting = find_wait_state(leaving);
    /* The verifier refuses the OR of two pointers, which is what the compiler would make. */
    __u64 tracked = (ending != NULL) + (starting != NULL);
    KEEP_IN_REGISTER(tracked);
    struct cpu_state *cpu = tracked ? sole_value(&cpu_states) : NULL;
    if (!cpu)
        return 0;

    struct instant now = switch_instant(&cpu->clock, leaving, roll(cpu) >> 16);
    if (ending)
        end_wait(ending, coming, now, false);
    if (!starting)
        return 0;
    end_wait(starting, leaving, now, true);
    CURRENT(starting->wait)++;
    CURRENT(starting->started) = now.time;
    starting->cpu_time = leaving->se.sum_exec_runtime;
    __u32 odds = draw_wait(starting, cpu, now.time);
    if (odds)
        take_wait(arguments, starting, leaving, odds, !coming->pid);
    else
        starting->balance -= now.correction;
    return 0;
}

static __always_inline int track_if_wanted(struct task_struct *task)
{
    struct membership member = {};
    const struct target_settings *target = wait_settings(task, &member);
    if (target)
        track_thread(task, target);
    return 0;
}

SEC("tp_btf/sched_process_fork")
int track_fork(__u64 *arguments)
{
    struct task_struct *child = (void *)arguments[1];
    if (!settings.has_task_helpers) /* its id's last owner may not have been freed yet */
        remove_wait_state(child);
    return track_if_wanted(child);
}

SEC("tp_btf/sched_process_exec")
int track_exec(__u64 *arguments)
{
    return track_if_wanted((void *)arguments[0]);
}

/* Only without the task helpers. */
SEC("tp_btf/sched_process_free")
int track_free(__u64 *arguments)
{
    remove_wait_state((void *)arguments[0]);
    return 0;
}

/* A thread that is off the CPU and in no wait has not been seen to leave it, or is at this moment
 * being switched to. A second scan tells which. */
static __always_inline bool adopt_wait(struct wait_state *state)
{
    if (state->unseen != state->wait) {
        state->unseen = state->wait;
        return false;
    }
    CURRENT(state->started) = LONG_AGO;
    CURRENT(state->wait)++;
    return true;
}

/* A scan's first pass. It counts the waits whose stacks the agent has, and leaves the others to
 * their walkers' passes. Counted here and walked later, one that ended in between would be lost. */
SEC("iter/task")
int scan_waits(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task)
        return 0;
    struct membership member = {};
    const struct target_settings *target = wait_settings(task, &member);
    if (!target) {
        remove_wait_state(task);
        return 0;
    }
    struct wait_state *state = track_thread(task, target);
    if (!state)
        return 0;
    __u32 pid = visible_pid(task);
    const struct process_code *code = bpf_map_lookup_elem(&processes, &pid);
    state->deferred = true;
    state->walker = code ? code->runtime.kind : RUNTIME_NONE;
    state->settled = 0;
    state->waits_since = target->waits_since;
    state->member = member;
    if (BPF_CORE_READ_BITFIELD(task, on_cpu) || (!CURRENT(state->started) && !adopt_wait(state)))
        return 0;

    __u64 wait = CURRENT(state->wait);
    if (wants_stack(state, wait, code)) {
        shared.scan.runtimes |= 1U << state->walker;
        return 0;
    }
    /* A wait that was not taken stands for all of the thread's time since the last scan. */
    state->deferred = state->taken == wait;
    state->settled = wait;
    if (count_scanned_wait(state))
        report_scanned_wait(state, task);
    return 0;
}
