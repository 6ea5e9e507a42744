/* Spares a sample the search for its process's target and code. Those take three maps, and between
 * samples the processor forgets where they are. */
#pragma once

#include "bpf/native_rules.bpf.h"
#include "bpf/targets.bpf.h"

/* Goes up after each change to those maps. */
__u64 process_generation;

static __always_inline void find_code(__u32 pid, struct process_code *code)
{
    const struct process_code *found = bpf_map_lookup_elem(&processes, &pid);
    if (found)
        *code = *found;
    else
        *code = (struct process_code){};
}

/* The start time tells apart processes with one PID. */
static __always_inline __u64 process_key(struct task_struct *task)
{
    __u64 key = task->group_leader->start_time + ((__u64)task->tgid << 40);
    return key * 0x9e3779b97f4a7c15ULL + *(volatile __u64 *)&process_generation;
}

static __always_inline const struct recent_process *recall_process(struct walk *walk,
                                                                   struct task_struct *task)
{
    __u64 key = process_key(task), cgroups = (__u64)task->cgroups;
    struct recent_process *recent = &walk->recent_processes[task->tgid & (RECENT_PROCESSES - 1)];
    if (recent->key == key && recent->cgroups == cgroups)
        return recent;

    struct membership member = {};
    recent->key = key;
    recent->cgroups = cgroups;
    recent->target = find_target(task, &member) ? member.target : 0;
    recent->excluded = member.excluded;
    if (recent->target) {
        recent->timer = member.timer;
        recent->container = (__u64)member.container;
        recent->pid = visible_pid(task);
        find_code(recent->pid, &recent->code);
    }
    return recent;
}
