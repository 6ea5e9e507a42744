/* The fields of kernel structures that the programs read. libbpf finds their real offsets in the
 * running kernel's BTF, so building needs no kernel headers. */
#pragma once

#include <linux/bpf.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/records.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
    const char *name;
    __u64 id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
    struct cgroup *dfl_cgrp;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

#ifdef __TARGET_ARCH_arm64
#define THREAD_POINTER uw.tp_value
struct thread_struct {
    struct {
        unsigned long tp_value;
    } uw;
};
#else
#define THREAD_POINTER fsbase
struct thread_struct {
    unsigned long fsbase;
};
#endif

struct rq {
    __u64 clock;
};

struct cfs_rq {
    struct rq *rq;
};

struct sched_entity {
    __u64 sum_exec_runtime;
    struct cfs_rq *cfs_rq;
};

struct task_struct {
    unsigned int flags;
    int on_cpu;
    struct sched_entity se;
    struct mm_struct *mm;
    unsigned int in_execve : 1;
    int pid;
    int tgid;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    __u64 start_time;
    char comm[TASK_NAME_BYTES];
    struct css_set *cgroups;
    struct thread_struct thread;
};

struct bpf_iter__task {
    struct task_struct *task;
};

#pragma clang attribute pop

enum cgroup_subsys_id {
    pids_cgrp_id,
};

/* Makes the compiler check and use one register, which is what the verifier can follow. */
#define KEEP_IN_REGISTER(value) __asm__ volatile("" : "+r"(value))
