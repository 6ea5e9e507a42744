/* The variables that all programs have in common. Each BPF object has these two and no others,
 * which is what lets the agent share them between objects. */
#pragma once

#include "bpf/records.h"

/* Fixed before a load, so the verifier skips the branches that they rule out. Those may then call
 * helpers that the kernel lacks. */
struct settings {
    /* Waking the agent costs more than a sample, so it sleeps until this much is waiting. */
    __u64 wake_bytes;
    __u32 rule_cache_mask;
    __u8 has_task_helpers; /* see KernelTraits */
    __u8 may_read_kernel;
    __u8 reads_copies; /* the programs walk threads other than the current one */
};

/* One pass over all threads, for those that are waiting, and the passes that then walk stacks. */
struct wait_scan {
    __u64 previous, time;
    __u32 new_waits, walks; /* so far */
    __u32 last;
    __u32 reads_memory; /* a walk can give more than the leaf */
    __u32 runtimes;     /* a bit for the runtime_kind of each thread that is to be walked */
    __u32 served;       /* the same for those that this pass is to walk */
};

#define PAGE_BITS 12
#define PAGE_BYTES (1 << PAGE_BITS)
#define MAX_READ_BYTES 4096
#define MAX_COPIED_PAGES 256

/* A page and the next, so that no read needs two. */
struct page_copy {
    __u8 bytes[PAGE_BYTES + MAX_READ_BYTES];
};

/* The copying of one waiting thread's pages. See copied_memory.bpf.h. */
struct copying {
    __u64 pages;   /* where the agent has mapped the copies */
    __u64 visit;   /* differs from thread to thread */
    __u64 missing; /* an address that the last walk could not read, or 0 */
    __u32 count;   /* of pages so far, and so the slot of the next */
    __u32 task;    /* the kernel's id of the thread whose walk is to be made again, or 0 */
    __u32 thread;  /* the agent's id of it, if the agent is to copy the page; else 0 */
    __u32 failed;  /* the page could not be copied */
};

struct shared {
    __u64 samples_overflowed;
    __u64 outside_ns, excluded_ns;
    __u64 process_generation; /* goes up after each change to what recent.bpf.h remembers */

    /* So that a sample skips the kinds of target that there are none of. */
    __u32 target_counts[TARGET_KIND_COUNT];

    __u32 agent_pid_level;
    __u64 agent_pid_namespace;
    __u64 registers_offset; /* in a task's kernel stack, without the task helpers */

    struct wait_scan scan;
    struct copying copying;
};

#ifdef __bpf__
const volatile struct settings settings;
struct shared shared;
#endif
