/* Between the player and a walker that was built as a shared library. */
#pragma once

#include "bpf/native_table.h"

#define REPLAY_MAX_REGISTERS 34

typedef struct {
    struct record_header header;
    __u64 registers[REPLAY_MAX_REGISTERS]; /* as in struct pt_regs */
    __u64 thread_pointer;
} ReplayThread;

/* The library's `replay_walk`. It sends the sample. */
typedef void WalkFunction(const ReplayThread *thread, const struct process_code *code);

/* The player's, for BPF's helpers. */
void *replay_lookup(void *map, const void *key);
long replay_update(void *map, const void *key, const void *value);
long replay_delete(void *map, const void *key);
long replay_read(void *to, __u32 size, __u64 address);
long replay_send(const void *record, __u64 size);
