/* The programs that measure time off the CPU, which the agent loads when a target wants that. */
#include "bpf/waits.bpf.h"
#include "bpf/dispatch.bpf.h"

/* Walks that a scan may ask for, of waits that an earlier scan has seen. The rest keep their time.
 */
#define MAX_SCAN_WALKS 512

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

static __always_inline bool stack_may_improve(const struct wait_state *state,
                                              const struct process_code *code)
{
    return state->provisional ||
           (code && (code->runtime.kind != state->runtime ||
                     (state->cut_by_serial && state->cut_by_serial != code->serial)));
}

/* Counts the time of a waiting thread, and leaves it to a walker if its stack is wanted. */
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
    state->to_walk = 0;
    if (BPF_CORE_READ_BITFIELD(task, on_cpu))
        return 0;
    if (!CURRENT(state->started)) {
        CURRENT(state->started) = LONG_AGO;
        CURRENT(state->wait)++;
    }
    if (!count_scanned_wait(state, target->waits_since))
        return 0;

    struct wait_scan *scan = &shared.scan;
    __u32 pid = visible_pid(task);
    const struct process_code *code = bpf_map_lookup_elem(&processes, &pid);
    bool wants_walk = !is_described(state, state->scanned) || state->target != member.target ||
                      (scan->reads_memory && stack_may_improve(state, code));
    if (wants_walk &&
        (state->started > scan->previous || scan->last || scan->walks++ < MAX_SCAN_WALKS)) {
        state->to_walk = state->scanned;
        state->member = member;
        state->walker = code ? code->runtime.kind : RUNTIME_NONE;
        scan->runtimes |= 1U << state->walker;
    } else {
        report_scanned_wait(state, task);
    }
    return 0;
}
