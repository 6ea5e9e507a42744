/* Starts a sample: copies into the walk all that a walker needs to know of a task. */
#pragma once

#include "bpf/native_rules.bpf.h"
#include "bpf/targets.bpf.h"

#define TASK_KERNEL_THREAD 0x200000 /* PF_KTHREAD */

#define KERNEL_STACK_BYTES (MAX_KERNEL_FRAMES * sizeof(__u64))

static __always_inline void find_code(__u32 pid, struct process_code *code)
{
    const struct process_code *found = bpf_map_lookup_elem(&processes, &pid);
    if (found)
        *code = *found;
    else
        *code = (struct process_code){};
}

static __always_inline void copy_name(char *name, struct task_struct *task)
{
    if (settings.has_task_helpers)
        __builtin_memcpy(name, task->comm, TASK_NAME_BYTES);
    else
        bpf_probe_read_kernel(name, TASK_NAME_BYTES, task->comm);
}

static __always_inline void describe_task(struct sample_record *sample, struct task_struct *task,
                                          __u32 target, __u32 pid, __u64 container)
{
    sample->header = (struct record_header){bpf_ktime_get_ns(), RECORD_SAMPLE, target, pid};
    copy_name(sample->names.process, KERNEL_FIELD(task, group_leader));
    copy_name(sample->names.thread, task);
    sample->container[0] = '\0';
    if (container && settings.may_read_kernel) {
        bpf_probe_read_kernel_str(sample->container, sizeof sample->container,
                                  BPF_CORE_READ((struct kernfs_node *)container, name));
    } else if (container) {
        sample->container[0] = CONTAINER_BY_ID;
        ((__u64 *)sample->container)[1] = container;
    } else if (KERNEL_FIELD(task, flags) & TASK_KERNEL_THREAD) {
        __builtin_memcpy(sample->container, KERNEL_THREAD_GROUP, sizeof KERNEL_THREAD_GROUP);
    }
}

static __always_inline void describe_wait(struct walk *walk, struct task_struct *task,
                                          const struct membership *member, __u64 wait)
{
    __u32 pid = visible_pid(task);
    describe_task(&walk->sample, task, member->target, pid, member->container);
    find_code(pid, &walk->code);
    walk->sample.header.type = RECORD_WAIT;
    walk->sample.header.subject = task->pid;
    walk->sample.weight = wait;
}

/* Those with which the task left user space. */
static __always_inline void copy_registers(struct walk *walk, struct task_struct *task)
{
    walk->thread_pointer = KERNEL_FIELD(task, thread.THREAD_POINTER);
    if (!settings.has_task_helpers) {
        bpf_probe_read_kernel(walk->registers, sizeof walk->registers,
                              BPF_CORE_READ(task, stack) + shared.registers_offset);
        return;
    }
    const volatile __u64 *registers = (void *)bpf_task_pt_regs(task);
#pragma unroll
    for (int i = 0; i < REGISTER_COUNT; i++) /* the verifier takes x86's CS for 16 bits */
        walk->registers[i] = i == REGISTER_MODE ? *(volatile __u16 *)&registers[i] : registers[i];
}

static __always_inline bool is_in_exec(struct task_struct *task)
{
    return settings.has_task_helpers ? BPF_CORE_READ_BITFIELD(task, in_execve)
                                     : BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

/* Call once `words` has the kernel's frames, whose size is `kernel_bytes` or an error. */
static __always_inline void start_walk(struct walk *walk, struct task_struct *task, bool in_kernel,
                                       long kernel_bytes)
{
    walk->kernel_words = kernel_bytes > 0 ? kernel_bytes / sizeof(__u64) : 0;
    /* During exec, the registers are the old program's and the memory is the new one's. */
    walk->has_user_stack = !in_kernel || (KERNEL_FIELD(task, mm) && !is_in_exec(task));
    if (walk->has_user_stack)
        copy_registers(walk, task);
}
