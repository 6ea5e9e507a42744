/* Hands a sample of the current task to a walker, which is another program.
 *
 * A program that includes this must inline all its functions: arm64 before Linux 6.0 allows no
 * tail call from one that has any. */
#pragma once

#include "bpf/capture.bpf.h"

/* By runtime_kind. The one at RUNTIME_NONE is always there. */
struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, RUNTIME_KIND_COUNT);
    __type(key, __u32);
    __type(value, __u32);
} walkers SEC(".maps");

/* Call once the sample is described. It does not return. */
static __always_inline void walk_current_task(void *context, struct walk *walk,
                                              struct task_struct *task, bool in_kernel)
{
    long kernel_bytes = in_kernel ? bpf_get_stack(context, walk->words, KERNEL_STACK_BYTES, 0) : 0;
    start_walk(walk, task, in_kernel, kernel_bytes);
    __u32 kind = walk->code.runtime.kind;
    if (kind != RUNTIME_NONE)
        bpf_tail_call(context, &walkers, kind);
    bpf_tail_call(context, &walkers, RUNTIME_NONE);
}
