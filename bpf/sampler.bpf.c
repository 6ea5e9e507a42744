/* The programs: one that a timer runs to take a sample, and two that follow targets' processes. */
#include "bpf/targets.bpf.h"
#include "bpf/unwind_frame_pointers.bpf.h"
#include "bpf/unwind_native.bpf.h"
#include "bpf/unwind_python.bpf.h"

/* The kernel lends its stack and memory helpers only to GPL-compatible programs. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

__u64 outside_ns;

static __always_inline struct record_header
new_header(enum record_type type, struct task_struct *task, const struct membership *member)
{
    return (struct record_header){bpf_ktime_get_ns(), type, member->target, visible_pid(task)};
}

static long unwind_frame(__u32 index, struct walk **walk)
{
    return !step_native(*walk);
}

static __always_inline void unwind_with_tables(struct walk *walk, const struct process_code *code)
{
    if (code) {
        walk->code = *code;
    } else {
        walk->code = (struct process_code){};
        walk->doubt = TRUNCATED_NEW_PROCESS;
    }
    walk->sample.truncation = TRUNCATED_TOO_DEEP; /* unless a step ends the walk */
    bpf_loop(MAX_USER_FRAMES, unwind_frame, &walk, 0);
    if (walk->code.runtime.kind == RUNTIME_PYTHON)
        unwind_python();
}

static __always_inline void describe_task(struct sample_record *sample, struct task_struct *task,
                                          const struct membership *member)
{
    sample->header = new_header(RECORD_SAMPLE, task, member);
    sample->word_count = 0;
    sample->truncation = STACK_COMPLETE;
    __builtin_memcpy(sample->names.process, task->group_leader->comm, TASK_NAME_BYTES);
    __builtin_memcpy(sample->names.thread, task->comm, TASK_NAME_BYTES);
    sample->container[0] = '\0';
    struct kernfs_node *container = member->container;
    if (container)
        bpf_probe_read_kernel_str(sample->container, sizeof sample->container, container->name);
}

/* Adds the current task's frames to the sample. Returns whether the agent has yet to meet it. */
static __always_inline bool capture_stack(void *context, struct walk *walk,
                                          struct task_struct *task, bool in_kernel, bool use_tables)
{
    struct sample_record *sample = &walk->sample;
    if (in_kernel) {
        long size = bpf_get_stack(context, walk->words, MAX_KERNEL_FRAMES * sizeof(__u64), 0);
        sample->word_count = size > 0 ? size / sizeof(__u64) : 0;
    }
    if (!start_walk(walk, task, in_kernel))
        return false;
    if (!sample->header.pid) {
        sample->truncation = TRUNCATED_HIDDEN_PROCESS;
        return false;
    }

    const struct process_code *code = bpf_map_lookup_elem(&processes, &sample->header.pid);
    if (walk->is_32_bit) {
        push_word(walk, FRAME_WORD(WORD_INSTRUCTION, walk->pc));
        sample->truncation = TRUNCATED_32_BIT;
    } else if (use_tables) {
        unwind_with_tables(walk, code);
    } else {
        unwind_frame_pointers(context, walk);
    }
    return !code || walk->urgent;
}

static __always_inline void send_sample(struct walk *walk, bool urgent)
{
    __u64 count = walk->sample.word_count;
    KEEP_IN_REGISTER(count);
    if (count > MAX_FRAME_WORDS ||
        !send_record(&walk->sample, sizeof walk->sample + count * sizeof(__u64), urgent))
        __sync_fetch_and_add(&samples_overflowed, 1);
}

/* `context` starts with the interrupted registers. */
static __always_inline int on_timer(__u64 *context, bool use_tables)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (!task->pid) /* idle */
        return 0;
    __u64 cookie = bpf_get_attach_cookie(context);
    struct membership member = {};
    if (!find_target(task, &member)) {
        if (TIMER_ID(cookie) == BASE_TIMER)
            __sync_fetch_and_add(&outside_ns, TIMER_PERIOD(cookie));
        return 0;
    }
    __u32 zero = 0;
    struct walk *walk = bpf_map_lookup_elem(&walks, &zero);
    if (!walk || member.timer != TIMER_ID(cookie))
        return 0;

    describe_task(&walk->sample, task, &member);
    walk->sample.weight = TIMER_PERIOD(cookie);
    bool in_kernel = WORD_KIND(context[REGISTER_PC]) == WORD_KERNEL;
    send_sample(walk, capture_stack(context, walk, task, in_kernel, use_tables));
    return 0;
}

/* The agent loads one of these two. */
SEC("perf_event")
int sample_tables(__u64 *context)
{
    return on_timer(context, true);
}

SEC("perf_event")
int sample_fp(__u64 *context)
{
    return on_timer(context, false);
}

SEC("tp_btf/sched_process_fork")
int follow_fork(__u64 *arguments)
{
    struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];

    /* Threads too: one that calls exec becomes the leader. */
    __u32 *tree = tree_target(parent);
    if (tree) {
        __u32 target = *tree;
        bpf_task_storage_get(&tree_targets, child, &target, BPF_LOCAL_STORAGE_GET_F_CREATE);
    }

    struct membership member = {};
    if (child->pid != child->tgid || !find_target(child, &member))
        return 0;
    /* The agent removes the entry when the child exits, so it must hear of it. */
    struct record_header record = new_header(RECORD_PROCESS, child, &member);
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
    struct record_header record = new_header(RECORD_PROCESS, task, &member);
    if (record.pid) {
        bpf_map_delete_elem(&processes, &record.pid);
        send_record(&record, sizeof record, true);
    }
    return 0;
}

/* The agent runs this once, on itself. */
SEC("raw_tp")
int meet_agent(void *context)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    agent_pid_level = BPF_CORE_READ(pid, level);
    agent_pid_namespace = (__u64)pid_at_level(pid, agent_pid_level).ns;
    return 0;
}
