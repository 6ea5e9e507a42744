/* Which target a task belongs to, and what the agent calls its process. */
#pragma once

#include "bpf/copied_memory.bpf.h"

#define MAX_CGROUP_DEPTH 16

/* So that a sample skips the kinds of target that there are none of. */
__u32 target_counts[TARGET_KIND_COUNT];

__u32 agent_pid_level;
__u64 agent_pid_namespace;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_TARGETS);
    __type(key, __u32);
    __type(value, struct target_settings);
} targets SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_TARGETS);
    __type(key, struct cgroup_key);
    __type(value, __u32);
} cgroup_targets SEC(".maps");

/* The kernel frees an entry with its task, so a reused PID cannot inherit one. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, __u32);
} tree_targets SEC(".maps");

struct membership {
    __u32 target;
    __u32 timer;
    bool excluded;                 /* it has no target, as an excluded cgroup holds it */
    struct kernfs_node *container; /* the directory just below the target's, or NULL */
};

static __always_inline struct upid pid_at_level(struct pid *pid, __u32 level)
{
    struct upid *upid =
        (void *)pid + bpf_core_field_offset(pid->numbers) + level * bpf_core_type_size(struct upid);
    return (struct upid){BPF_CORE_READ(upid, nr), BPF_CORE_READ(upid, ns)};
}

/* The helpers that give a PID answer for the kernel's first namespace or the task's own. Where the
 * node is itself a container, the agent's is neither. */
static __always_inline __u32 visible_pid(struct task_struct *task)
{
    if (agent_pid_level == 0)
        return task->tgid;
    /* Older verifiers allow a variable offset only from a pointer that they know nothing of. */
    struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
    if (BPF_CORE_READ(pid, level) < agent_pid_level)
        return 0;
    struct upid upid = pid_at_level(pid, agent_pid_level);
    return (__u64)upid.ns == agent_pid_namespace ? upid.nr : 0;
}

static __always_inline bool join_target(const __u32 *target, struct membership *member)
{
    const struct target_settings *settings = target ? bpf_map_lookup_elem(&targets, target) : NULL;
    if (!settings)
        return false;
    member->target = *target;
    member->timer = settings->timer;
    return true;
}

static __always_inline __u32 *tree_target(struct task_struct *task)
{
    if (!target_counts[TARGET_PROCESS_TREE])
        return NULL;
    /* A program that may sleep cannot use the leader, so mark_threads runs before it. */
    return bpf_task_storage_get(&tree_targets, reads_copies ? task : task->group_leader, NULL, 0);
}

static __noinline bool find_cgroup_target(struct cgroup *cgroup, bool is_v1,
                                          struct membership *member)
{
    struct cgroup_key key = {.is_v1 = is_v1};
    member->container = NULL;
    for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
        struct kernfs_node *directory = cgroup->kn;
        key.id = directory->id;
        const __u32 *target = bpf_map_lookup_elem(&cgroup_targets, &key);
        if (target && *target == EXCLUDED_CGROUP) {
            member->excluded = true;
            return false;
        }
        if (join_target(target, member))
            return true;
        member->container = directory;
        struct cgroup_subsys_state *parent = cgroup->self.parent;
        cgroup = parent ? parent->cgroup : NULL;
    }
    return false;
}

static __always_inline struct cgroup *pids_cgroup(struct task_struct *task)
{
    if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, pids_cgrp_id))
        return NULL;
    struct cgroup_subsys_state **states = task->cgroups->subsys;
    return states[bpf_core_enum_value(enum cgroup_subsys_id, pids_cgrp_id)]->cgroup;
}

/* Reads only the kernel's own structures, never the task's memory. */
static __always_inline bool find_target(struct task_struct *task, struct membership *member)
{
    member->container = NULL;
    return join_target(tree_target(task), member) ||
           (target_counts[TARGET_CGROUP_V2] &&
            find_cgroup_target(task->cgroups->dfl_cgrp, false, member)) ||
           (target_counts[TARGET_CGROUP_V1] && find_cgroup_target(pids_cgroup(task), true, member));
}
