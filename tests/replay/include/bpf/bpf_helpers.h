/* Stands in for libbpf's header, so that a walker compiles for user space. A helper that is only
 * declared is one that no walk calls. */
#pragma once

#include "bpf/globals.h"
#include "tests/replay/player/walker.h"

#define SEC(name)
#define __uint(name, value) int(*name)[value]
#define __type(name, type) typeof(type) *name
#define __array(name, type) typeof(type) *name[]
#define __noinline __attribute__((noinline))
#undef __always_inline
#define __always_inline inline __attribute__((always_inline))

static const struct settings settings;
static struct shared shared;

#define bpf_map_lookup_elem replay_lookup
#define bpf_map_update_elem(map, key, value, flags) replay_update(map, key, value)
#define bpf_map_delete_elem replay_delete
#define bpf_probe_read_user(to, size, from) replay_read(to, size, (__u64)(from))
#define bpf_ringbuf_output(ring, record, size, flags) ((void)(flags), replay_send(record, size))
#define bpf_ringbuf_query(ring, what) 0
#define bpf_ktime_get_ns() 0

struct task_struct;
struct task_struct *bpf_get_current_task_btf(void);
__u64 bpf_get_current_task(void);
long bpf_copy_from_user_task(void *to, __u32 size, const void *from, struct task_struct *task,
                             __u64 flags);
