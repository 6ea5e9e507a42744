/* The programs that are always loaded: one that a timer runs to start a sample, and those that
 * follow targets' processes. */
#include "bpf/dispatch.bpf.h"
#include "bpf/recent.bpf.h"
#include "bpf/ring.bpf.h"

/* A software event has no use for `config1`, so the agent also puts the cookie there. */
static __always_inline __u64 timer_cookie(void *context)
{
    if (settings.has_task_helpers)
        return bpf_get_attach_cookie(context);
    return BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, event, attr.config1);
}

/* `context` starts with the interrupted registers. */
SEC("perf_event")
int on_timer(__u64 *context)
{
    struct task_struct *task = current_task();
    if (!KERNEL_FIELD(task, pid)) /* idle */
        return 0;
    __u64 cookie = timer_cookie(context);
    struct walk *walk = this_walk();
    if (!walk)
        return 0;
    const struct recent_process *process = recall_process(walk, task);
    if (!process->target && TIMER_ID(cookie) == BASE_TIMER)
        COUNT(shared.outside_ns, TIMER_PERIOD(cookie));
    if (process->excluded && TIMER_ID(cookie) == BASE_TIMER)
        COUNT(shared.excluded_ns, TIMER_PERIOD(cookie));
    if (!process->target || process->timer != TIMER_ID(cookie))
        return 0;

    describe_task(&walk->sample, task, process->target, process->pid, process->container);
    walk->code = process->code;
    walk->sample.weight = TIMER_PERIOD(cookie);
    walk_current_task(context, walk, task, WORD_KIND(context[REGISTER_PC]) == WORD_KERNEL);
    return 0;
}

static __always_inline struct record_header process_record(struct task_struct *task,
                                                           const struct membership *member)
{
    return (struct record_header){bpf_ktime_get_ns(), RECORD_PROCESS, member->target,
                                  visible_pid(task)};
}

static __always_inline void inherit_tree(struct task_struct *parent, struct task_struct *child)
{
    const __u32 *tree = tree_target(parent);
    __u32 target = tree ? *tree : 0;
    if (settings.has_task_helpers) {
        if (target) /* threads too: one that calls exec becomes the leader */
            bpf_task_storage_get(&tree_targets, child, &target, BPF_LOCAL_STORAGE_GET_F_CREATE);
    } else if (child->pid == child->tgid && shared.target_counts[TARGET_PROCESS_TREE]) {
        __u32 pid = visible_pid(child);
        if (target)
            bpf_map_update_elem(&tree_targets, &pid, &target, BPF_ANY);
        else
            bpf_map_delete_elem(&tree_targets, &pid);
    }
}

SEC("tp_btf/sched_process_fork")
int follow_fork(__u64 *arguments)
{
    struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];
    inherit_tree(parent, child);

    struct membership member = {};
    if (child->pid != child->tgid || !find_target(child, &member))
        return 0;
    /* The agent removes the entry when the child exits, so it must hear of it. */
    struct record_header record = process_record(child, &member);
    __u32 parent_pid = visible_pid(parent);
    const struct process_code *code = bpf_map_lookup_elem(&processes, &parent_pid);
    if (code && record.pid && send_record(&record, sizeof record, false))
        bpf_map_update_elem(&processes, &record.pid, code, BPF_ANY);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int follow_exec(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    struct membership member = {};
    if (!find_target(task, &member))
        return 0;
    struct record_header record = process_record(task, &member);
    if (record.pid) {
        bpf_map_delete_elem(&processes, &record.pid);
        COUNT(shared.process_generation, 1);
        send_record(&record, sizeof record, true);
    }
    return 0;
}

/* Only without the task helpers. */
SEC("tp_btf/sched_process_exit")
int follow_exit(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    if (!shared.target_counts[TARGET_PROCESS_TREE] || task->signal->live.counter)
        return 0;
    __u32 pid = visible_pid(task);
    bpf_map_delete_elem(&tree_targets, &pid);
    return 0;
}

/* A task's registers are at the top of its kernel stack, whose size depends on the kernel's
 * configuration, or two words lower. The agent's own are known by their stack pointer. */
static __always_inline __u64 find_registers(struct task_struct *task, __u64 agent_stack)
{
    const void *stack = BPF_CORE_READ(task, stack);
    for (int guess = 0; guess < 8; guess++) {
        __u64 top = (16384ULL << guess / 2) - guess % 2 * 16, sp = 0;
        __u64 offset = top - bpf_core_type_size(struct pt_regs);
        bpf_probe_read_kernel(&sp, sizeof sp, stack + offset + REGISTER_SP * sizeof sp);
        if (agent_stack - sp < 65536)
            return offset;
    }
    return 0;
}

/* The agent runs this once, on itself, with an address in its own stack frame. */
SEC("raw_tp/never") /* only run by the agent; libbpf 0.5 wants a name */
int meet_agent(__u64 *arguments)
{
    struct task_struct *task = current_task();
    struct pid *pid = KERNEL_FIELD(task, thread_pid);
    shared.agent_pid_level = KERNEL_FIELD(pid, level);
    if (settings.may_read_kernel) {
        pid = BPF_CORE_READ(task, thread_pid);
        shared.agent_pid_namespace = (__u64)pid_at_level(pid, shared.agent_pid_level).ns;
    }
    if (!settings.has_task_helpers)
        shared.registers_offset = find_registers(task, arguments[0]);
    return 0;
}
