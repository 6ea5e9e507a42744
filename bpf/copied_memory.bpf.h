/* Reads the memory of the task whose stack is being walked.
 *
 * For the current task that is one helper call. A blocked task's memory can be copied only by a
 * program that may sleep, and only with a pointer to the task, which the verifier lets no unwinder
 * hold. So there a read is served from copied pages, and fails if its page is missing. The caller
 * then copies that page and walks again. */
#pragma once

#include "bpf/kernel.bpf.h"

#define MAX_READ_BYTES 4096
#define PAGE_BITS 12
#define PAGE_BYTES (1 << PAGE_BITS)
#define VISIT_SHIFT (56 - PAGE_BITS)

const volatile bool reads_copies;

/* Only one thread runs the program that uses these. */
__u64 copy_visit; /* differs from task to task */
__u64 copy_missing;

/* A page and the next, so that no read needs two. */
struct page_copy {
    __u8 bytes[PAGE_BYTES + MAX_READ_BYTES];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1); /* set by the agent */
    __type(key, __u32);
    __type(value, struct page_copy);
} page_copies SEC(".maps");

/* From a visit and a page to the address of its copy, or 0 if it is unreadable. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1); /* set by the agent */
    __type(key, __u64);
    __type(value, __u64);
} page_index SEC(".maps");

static __always_inline __u64 page_key(__u64 address)
{
    return copy_visit << VISIT_SHIFT ^ address >> PAGE_BITS;
}

/* Every unwinder reads through this. At most MAX_READ_BYTES; on failure, zeros and not 0. */
static __always_inline long read_user(void *to, __u32 size, __u64 address)
{
    if (!reads_copies)
        return bpf_probe_read_user(to, size, (void *)address);
    __u64 key = page_key(address);
    const __u64 *copy = bpf_map_lookup_elem(&page_index, &key);
    if (!copy && !copy_missing && address >= PAGE_BYTES)
        copy_missing = address;
    return bpf_probe_read_kernel(to, size, (void *)((copy ? *copy : 0) + address % PAGE_BYTES));
}

static __always_inline void copy_missing_page(struct task_struct *task, __u32 slot)
{
    struct page_copy *copy = bpf_map_lookup_elem(&page_copies, &slot);
    if (!copy)
        return;
    const __u8 *page = (void *)(copy_missing & -PAGE_BYTES);
    bool failed = bpf_copy_from_user_task(copy->bytes, sizeof *copy, page, task, 0) &&
                  bpf_copy_from_user_task(copy->bytes, PAGE_BYTES, page, task, 0);
    __u64 key = page_key(copy_missing), address = failed ? 0 : (__u64)copy;
    bpf_map_update_elem(&page_index, &key, &address, BPF_ANY);
}
