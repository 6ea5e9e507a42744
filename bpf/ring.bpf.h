/* The ring that carries every record to the agent. */
#pragma once

#include "bpf/kernel.bpf.h"

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 20); /* set by the agent */
} records SEC(".maps");

static __always_inline bool send_record(void *record, __u64 size, bool urgent)
{
    bool wake = urgent || bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) > settings.wake_bytes;
    __u64 flags = wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
    return bpf_ringbuf_output(&records, record, size, flags) == 0;
}
