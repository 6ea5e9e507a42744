/* Which target a task belongs to, and what the agent calls its process. */
#pragma once

#include "bpf/kernel.bpf.h"

#define MAX_CGROUP_DEPTH 16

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

/* The kernel frees an entry with its task, so a reused PID cannot inherit one. Without the task
 * helpers, the agent makes this a hash by visible_pid, and follow_fork and follow_exit see to that.
 */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, __u32);
} tree_targets SEC(".maps");

struct membership {
    __u32 target;
    __u32 timer;
    bool excluded; /* it has no target, as an excluded cgroup holds it */
    /* The directory just below the target's, or 0: its struct kernfs_node, or under lockdown its
     * id.
     */
    __u64 container;
};

static __always_inline struct upid pid_at_level(struct pid *pid, __u32 level)
{
    struct upid *upid =
        (void *)pid + bpf_core_field_offset(pid->numbers) + level * bpf_core_type_size(struct upid);
    return (struct upid){BPF_CORE_READ(upid, nr), BPF_CORE_READ(upid, ns)};
}

/* The helpers that give an id answer for the kernel's first namespace or the task's own. Where the
 * node is itself a container, the agent's is neither. It does not start there under lockdown. */
static __always_inline __u32 visible_thread_id(struct task_struct *task)
{
    __u32 level = shared.agent_pid_level;
    if (level == 0 || !settings.may_read_kernel)
        return KERNEL_FIELD(task, pid);
    /* Older verifiers allow a variable offset only from a pointer that they know nothing of. */
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    if (BPF_CORE_READ(pid, level) < level)
        return 0;
    struct upid upid = pid_at_level(pid, level);
    return (__u64)upid.ns == shared.agent_pid_namespace ? upid.nr : 0;
}

static __always_inline __u32 visible_pid(struct task_struct *task)
{
    if (shared.agent_pid_level == 0)
        return KERNEL_FIELD(task, tgid);
    return visible_thread_id(KERNEL_FIELD(task, group_leader));
}

static __always_inline bool join_target(const __u32 *target, struct membership *member)
{
    const struct target_settings *found = target ? bpf_map_lookup_elem(&targets, target) : NULL;
    if (!found)
        return false;
    member->target = *target;
    member->timer = found->timer;
    return true;
}

static __always_inline __u32 *tree_target(struct task_struct *task)
{
    if (!shared.target_counts[TARGET_PROCESS_TREE])
        return NULL;
    if (settings.has_task_helpers)
        return bpf_task_storage_get(&tree_targets, task->group_leader, NULL, 0);
    __u32 pid = visible_pid(task);
    return bpf_map_lookup_elem(&tree_targets, &pid);
}

static __always_inline bool find_cgroup_target(struct cgroup *cgroup, bool is_v1,
                                               struct membership *member)
{
    struct cgroup_key key = {.is_v1 = is_v1};
    member->container = 0;
    for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
        struct kernfs_node *directory = KERNEL_FIELD(cgroup, kn);
        key.id = KERNEL_FIELD(directory, id);
        const __u32 *target = bpf_map_lookup_elem(&cgroup_targets, &key);
        if (target && *target == EXCLUDED_CGROUP) {
            member->excluded = true;
            return false;
        }
        if (join_target(target, member))
            return true;
        member->container = settings.may_read_kernel ? (__u64)directory : key.id;
        struct cgroup_subsys_state *parent = KERNEL_FIELD(cgroup, self.parent);
        cgroup = parent ? KERNEL_FIELD(parent, cgroup) : NULL;
    }
    return false;
}

static __always_inline struct cgroup *pids_cgroup(struct css_set *cgroups)
{
    if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, pids_cgrp_id))
        return NULL;
    struct cgroup_subsys_state **states = cgroups->subsys, *state = NULL;
    states += bpf_core_enum_value(enum cgroup_subsys_id, pids_cgrp_id);
    if (settings.has_task_helpers)
        return (*states)->cgroup;
    bpf_probe_read_kernel(&state, sizeof state, states);
    return BPF_CORE_READ(state, cgroup);
}

/* Reads only the kernel's own structures, never the task's memory. */
static __always_inline bool find_target(struct task_struct *task, struct membership *member)
{
    member->container = 0;
    if (join_target(tree_target(task), member))
        return true;
    struct css_set *cgroups = KERNEL_FIELD(task, cgroups);
    return (shared.target_counts[TARGET_CGROUP_V2] &&
            find_cgroup_target(KERNEL_FIELD(cgroups, dfl_cgrp), false, member)) ||
           (shared.target_counts[TARGET_CGROUP_V1] &&
            find_cgroup_target(pids_cgroup(cgroups), true, member));
}
