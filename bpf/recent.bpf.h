/* Spares a sample the search for its process's target and code. Those take three maps, and between
 * samples the processor forgets where they are. */
#pragma once

#include "bpf/capture.bpf.h"

/* The start time tells apart processes with one PID. */
static __always_inline __u64 process_key(struct task_struct *task, __u32 tgid)
{
    struct task_struct *leader = KERNEL_FIELD(task, group_leader);
    __u64 key = KERNEL_FIELD(leader, start_time) + ((__u64)tgid << 40);
    return key * 0x9e3779b97f4a7c15ULL + *(volatile __u64 *)&shared.process_generation;
}

static __always_inline const struct recent_process *recall_process(struct walk *walk,
                                                                   struct task_struct *task)
{
    __u32 tgid = KERNEL_FIELD(task, tgid);
    __u64 key = process_key(task, tgid), cgroups = (__u64)KERNEL_FIELD(task, cgroups);
    struct recent_process *recent = &walk->recent_processes[tgid & (RECENT_PROCESSES - 1)];
    if (recent->key == key && recent->cgroups == cgroups)
        return recent;

    struct membership member = {};
    recent->key = key;
    recent->cgroups = cgroups;
    recent->target = find_target(task, &member) ? member.target : 0;
    recent->excluded = member.excluded;
    if (recent->target) {
        recent->timer = member.timer;
        recent->container = member.container;
        recent->pid = visible_pid(task);
        find_code(recent->pid, &recent->code);
    }
    return recent;
}
