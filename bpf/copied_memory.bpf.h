/* Reads the memory of the task whose stack is being walked.
 *
 * For the current task that is one helper call. A blocked task's memory can be copied only by a
 * program that may sleep, or before Linux 5.18 only by the agent. So there a read is served from
 * copied pages, and fails if its page is missing. That page is then copied, and the walk made
 * again.
 */
#pragma once

#include "bpf/kernel.bpf.h"

#define VISIT_SHIFT (56 - PAGE_BITS)

/* The agent maps these. It is the current task during a scan, so they are read as its memory, which
 * lockdown allows. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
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
    return shared.copying.visit << VISIT_SHIFT ^ address >> PAGE_BITS;
}

/* Every unwinder reads through this. At most MAX_READ_BYTES; on failure, zeros and not 0. */
static __always_inline long read_user(void *to, __u32 size, __u64 address)
{
    if (!settings.reads_copies)
        return bpf_probe_read_user(to, size, (void *)address);
    __u64 key = page_key(address);
    const __u64 *copy = bpf_map_lookup_elem(&page_index, &key);
    if (!copy && !shared.copying.missing && address >= PAGE_BYTES)
        shared.copying.missing = address;
    return bpf_probe_read_user(to, size, (void *)((copy ? *copy : 0) + address % PAGE_BYTES));
}

/* Only for a program that may sleep. */
static __always_inline void copy_missing_page(struct task_struct *task)
{
    __u32 slot = shared.copying.count;
    struct page_copy *copy = bpf_map_lookup_elem(&page_copies, &slot);
    const __u8 *page = (void *)(shared.copying.missing & -PAGE_BYTES);
    shared.copying.failed =
        !copy || (bpf_copy_from_user_task(copy->bytes, sizeof *copy, page, task, 0) &&
                  bpf_copy_from_user_task(copy->bytes, PAGE_BYTES, page, task, 0));
}

static __always_inline void index_copied_page(void)
{
    struct copying *copying = &shared.copying;
    __u64 key = page_key(copying->missing), slot = copying->count++;
    __u64 address = copying->failed ? 0 : copying->pages + slot * sizeof(struct page_copy);
    bpf_map_update_elem(&page_index, &key, &address, BPF_ANY);
}
