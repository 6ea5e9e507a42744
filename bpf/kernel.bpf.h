/* The fields of kernel structures that the programs read. libbpf finds their real offsets in the
 * running kernel's BTF, so building needs no kernel headers. */
#pragma once

#include <linux/bpf.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/globals.h"

/* libbpf 0.5 lacks these two. */
#ifndef bpf_core_field_offset
#define bpf_core_field_offset(field) __builtin_preserve_field_info(field, BPF_FIELD_BYTE_OFFSET)
struct task_struct;
static long (*bpf_copy_from_user_task)(void *to, __u32 size, const void *from,
                                       struct task_struct *task, __u64 flags) = (void *)191;
#endif

/* The kernel lends its stack and memory helpers only to GPL-compatible programs. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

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

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
};

struct pt_regs {
};

struct task_struct {
    void *stack;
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
    struct signal_struct *signal;
    struct css_set *cgroups;
    struct thread_struct thread;
};

struct perf_event_attr {
    __u64 config1;
};

struct perf_event {
    struct perf_event_attr attr;
};

struct bpf_perf_event_data_kern {
    struct perf_event *event;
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

/* A field of a kernel structure. With the task helpers the verifier knows every pointer's type, and
 * allows a plain load, which is faster than the helper and is not denied under lockdown. */
#define KERNEL_FIELD(pointer, field)                                                               \
    (settings.has_task_helpers ? (pointer)->field : BPF_CORE_READ(pointer, field))

/* The one atomic instruction that Linux 5.10 has, and arm64 before 5.18: it returns nothing. */
#define COUNT(counter, amount) ((void)__atomic_fetch_add(&(counter), amount, __ATOMIC_RELAXED))

/* Calls a global function until it returns 0, at most `limit` times. The verifier checks a global
 * function once, whoever calls it, so this loop costs it only a few instructions a round. */
#define REPEAT(limit, call)                                                                        \
    _Pragma("nounroll") for (__u32 round = 0; round < (limit) && (call); round++) continue

static __always_inline struct task_struct *current_task(void)
{
    return settings.has_task_helpers ? bpf_get_current_task_btf() : (void *)bpf_get_current_task();
}

/* The value of a map that has only one. */
static __always_inline void *sole_value(void *map)
{
    __u32 zero = 0;
    return bpf_map_lookup_elem(map, &zero);
}
