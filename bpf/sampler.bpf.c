/* The programs: one that a timer runs to take a sample, two that follow targets' processes, and
 * those for time off the CPU, which the agent loads apart when they are needed. */
#include "bpf/recent.bpf.h"
#include "bpf/unwind_frame_pointers.bpf.h"
#include "bpf/unwind_native.bpf.h"
#include "bpf/unwind_python.bpf.h"
#include "bpf/waits.bpf.h"

/* The kernel lends its stack and memory helpers only to GPL-compatible programs. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

__u64 outside_ns, excluded_ns;

static __always_inline struct record_header
new_header(enum record_type type, struct task_struct *task, const struct membership *member)
{
    return (struct record_header){bpf_ktime_get_ns(), type, member->target, visible_pid(task)};
}

static long unwind_frame(__u32 index, struct walk **walk)
{
    return !step_native(*walk);
}

static __always_inline void unwind_with_tables(struct walk *walk)
{
    if (!walk->code.serial)
        walk->doubt = TRUNCATED_NEW_PROCESS;
    walk->sample.truncation = TRUNCATED_TOO_DEEP; /* unless a step ends the walk */
    bpf_loop(MAX_USER_FRAMES, unwind_frame, &walk, 0);
    if (walk->code.runtime.kind == RUNTIME_PYTHON)
        unwind_python();
}

static __always_inline void describe_task(struct sample_record *sample, struct task_struct *task,
                                          __u32 target, __u32 pid, __u64 container)
{
    sample->header = (struct record_header){bpf_ktime_get_ns(), RECORD_SAMPLE, target, pid};
    sample->word_count = 0;
    sample->truncation = STACK_COMPLETE;
    __builtin_memcpy(sample->names.process, task->group_leader->comm, TASK_NAME_BYTES);
    __builtin_memcpy(sample->names.thread, task->comm, TASK_NAME_BYTES);
    sample->container[0] = '\0';
    if (container)
        bpf_probe_read_kernel_str(sample->container, sizeof sample->container,
                                  BPF_CORE_READ((struct kernfs_node *)container, name));
}

/* The agent learns of a dlopen when it next wakes, which a sample in the library brings on. Code
 * that is generated looks the same, so a process may do that ever more rarely. */
static __always_inline bool stray_is_news(const struct walk *walk)
{
    struct process_code *code = bpf_map_lookup_elem(&processes, &walk->sample.header.pid);
    __u64 strays = code ? code->strays++ : 0;
    return !(strays & (strays - 1));
}

/* Adds the current task's frames to the sample, by `walk->code`. Returns whether it is urgent. */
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

    if (walk->is_32_bit) {
        push_word(walk, FRAME_WORD(WORD_INSTRUCTION, walk->pc));
        sample->truncation = TRUNCATED_32_BIT;
    } else if (use_tables) {
        unwind_with_tables(walk);
    } else {
        unwind_frame_pointers(context, walk);
        walk->interrupted = false; /* so that the page is among the recent rules */
        find_rule(walk, walk->pc & -PAGE_BYTES);
        walk->strayed = walk->rule.kind == UNWIND_UNMAPPED;
    }
    return !walk->code.serial || walk->urgent || (walk->strayed && stray_is_news(walk));
}

static __always_inline bool send_sample(struct walk *walk, bool urgent)
{
    __u64 count = walk->sample.word_count;
    KEEP_IN_REGISTER(count);
    if (count <= MAX_FRAME_WORDS &&
        send_record(&walk->sample, sizeof walk->sample + count * sizeof(__u64), urgent))
        return true;
    __sync_fetch_and_add(&samples_overflowed, 1);
    return false;
}

/* `context` starts with the interrupted registers. */
static __always_inline int on_timer(__u64 *context, bool use_tables)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (!task->pid) /* idle */
        return 0;
    __u64 cookie = bpf_get_attach_cookie(context);
    __u32 zero = 0;
    struct walk *walk = bpf_map_lookup_elem(&walks, &zero);
    if (!walk)
        return 0;
    const struct recent_process *process = recall_process(walk, task);
    if (!process->target && TIMER_ID(cookie) == BASE_TIMER)
        __sync_fetch_and_add(&outside_ns, TIMER_PERIOD(cookie));
    if (process->excluded && TIMER_ID(cookie) == BASE_TIMER)
        __sync_fetch_and_add(&excluded_ns, TIMER_PERIOD(cookie));
    if (!process->target || process->timer != TIMER_ID(cookie))
        return 0;

    describe_task(&walk->sample, task, process->target, process->pid, process->container);
    walk->code = process->code;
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
        __sync_fetch_and_add(&process_generation, 1);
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

/* Walks that a scan may make for waits that an earlier scan has seen. The rest keep their time. */
#define MAX_SCAN_WALKS 512

/* How long a waiting thread's time is held back while its stack may yet improve. */
#define MAX_OWED_NS 10000000000ULL

const volatile bool waits_use_tables;

static __always_inline struct walk *start_wait_sample(struct task_struct *task,
                                                      const struct membership *member)
{
    __u32 zero = 0;
    struct walk *walk = bpf_map_lookup_elem(&walks, &zero);
    if (walk) {
        __u32 pid = visible_pid(task);
        describe_task(&walk->sample, task, member->target, pid, (__u64)member->container);
        find_code(pid, &walk->code);
        walk->sample.header.type = RECORD_WAIT;
        walk->sample.header.subject = task->pid;
    }
    return walk;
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

static __always_inline bool stack_may_improve(const struct wait_state *state,
                                              struct task_struct *task)
{
    __u32 pid = visible_pid(task);
    const struct process_code *code = bpf_map_lookup_elem(&processes, &pid);
    return state->provisional ||
           (code && (code->runtime.kind != state->runtime ||
                     (state->cut_by_serial && state->cut_by_serial != code->serial)));
}

/* The walk holds up the next thread, which may be the one waited for, so it is no part of the wait.
 * If the CPU goes idle instead, whatever is waited for goes on meanwhile. */
static __always_inline void take_wait(void *context, struct wait_state *state,
                                      struct task_struct *task, __u32 odds, bool goes_idle)
{
    __u64 before_walk = bpf_ktime_get_ns();
    struct membership member = {};
    struct walk *walk = wait_settings(task, &member) ? start_wait_sample(task, &member) : NULL;
    if (!walk || !send_sample(walk, capture_stack(context, walk, task, true, waits_use_tables)))
        return;
    note_stack(state, walk);
    state->gain = wait_gain(state, odds);
    state->started = state->described = state->counted =
        goes_idle ? before_walk : bpf_ktime_get_ns();
}

SEC("tp_btf/sched_switch")
int follow_switch(__u64 *arguments)
{
    struct task_struct *leaving = (void *)arguments[1], *coming = (void *)arguments[2];
    struct wait_state *ending = bpf_task_storage_get(&wait_states, coming, NULL, 0);
    struct wait_state *starting = bpf_task_storage_get(&wait_states, leaving, NULL, 0);
    /* The verifier refuses the OR of two pointers, which is what the compiler would make. */
    __u64 tracked = (ending != NULL) + (starting != NULL);
    KEEP_IN_REGISTER(tracked);
    __u32 zero = 0;
    struct cpu_state *cpu = tracked ? bpf_map_lookup_elem(&cpu_states, &zero) : NULL;
    if (!cpu)
        return 0;

    struct instant now = switch_instant(&cpu->clock, leaving, roll(cpu) >> 16);
    if (ending)
        end_wait(ending, coming, now, false);
    if (!starting)
        return 0;
    end_wait(starting, leaving, now, true);
    starting->started = now.time;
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
    const struct target_settings *settings = wait_settings(task, &member);
    if (settings)
        track_thread(task, settings);
    return 0;
}

SEC("tp_btf/sched_process_fork")
int track_fork(__u64 *arguments)
{
    return track_if_wanted((void *)arguments[1]);
}

SEC("tp_btf/sched_process_exec")
int track_exec(__u64 *arguments)
{
    return track_if_wanted((void *)arguments[0]);
}

/* Global, so that the verifier checks it once for all attempts. */
__noinline int unwind_from_copies(void)
{
    __u32 zero = 0;
    struct walk *walk = bpf_map_lookup_elem(&walks, &zero);
    if (walk)
        unwind_with_tables(walk);
    return 0;
}

static __always_inline void capture_waiting_stack(struct walk *walk, struct task_struct *task,
                                                  bool may_copy)
{
    long size = bpf_get_task_stack(task, walk->words, MAX_KERNEL_FRAMES * sizeof(__u64), 0);
    __u32 kernel_words = size > 0 ? size / sizeof(__u64) : 0;
    walk->sample.word_count = kernel_words;
    if (!start_walk(walk, task, true))
        return;
    if (!may_copy || walk->is_32_bit) {
        push_word(walk, FRAME_WORD(WORD_INSTRUCTION, walk->pc));
        walk->sample.truncation = TRUNCATED_ALREADY_WAITING;
        return;
    }

    copy_visit++;
    for (__u32 copies = 0; copies < MAX_COPIED_PAGES; copies++) {
        copy_missing = 0;
        unwind_from_copies();
        if (!copy_missing || copies == MAX_COPIED_PAGES - 1)
            break;
        copy_missing_page(task, copies);
        walk->sample.word_count = kernel_words;
        start_walk(walk, task, true);
    }
}

static __always_inline int scan_thread(struct task_struct *task, bool may_copy)
{
    if (!task)
        return 0;
    struct membership member = {};
    const struct target_settings *settings = wait_settings(task, &member);
    if (!settings) {
        bpf_task_storage_delete(&wait_states, task);
        return 0;
    }
    struct wait_state *state = track_thread(task, settings);
    if (!state || BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu))
        return 0;
    __sync_val_compare_and_swap(&state->started, 0, LONG_AGO);
    __u64 wait = state->started;
    if (!wait || !count_scanned_wait(state, settings->waits_since))
        return 0;

    bool wants_walk = state->described != wait || state->target != member.target ||
                      (may_copy && stack_may_improve(state, task));
    if (wants_walk && (wait > scan.previous || scan.last || scan.walks++ < MAX_SCAN_WALKS)) {
        struct walk *walk = start_wait_sample(task, &member);
        if (!walk)
            return 0;
        capture_waiting_stack(walk, task, may_copy);
        /* If the thread has run meanwhile, the stack may be torn. */
        if (state->started == wait && send_sample(walk, true)) {
            note_stack(state, walk);
            state->described = wait;
        }
    }
    if (state->described == wait &&
        (!state->provisional || !may_copy || scan.last || state->owed > MAX_OWED_NS))
        send_wait_time(task, bpf_ktime_get_ns(), __sync_lock_test_and_set(&state->owed, 0), false);
    return 0;
}

/* Threads that are older than their target have no mark of their own. */
SEC("iter/task")
int mark_threads(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    const __u32 *tree = task ? tree_target(task) : NULL;
    __u32 *own =
        tree ? bpf_task_storage_get(&tree_targets, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE)
             : NULL;
    if (own)
        *own = *tree;
    return 0;
}

/* The agent loads one of these two. */
SEC("iter.s/task")
int scan_waits(struct bpf_iter__task *context)
{
    return scan_thread(context->task, true);
}

SEC("iter/task")
int scan_kernel_waits(struct bpf_iter__task *context)
{
    return scan_thread(context->task, false);
}
