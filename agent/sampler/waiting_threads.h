/* The stack of each thread that is off the CPU. The kernel sends it once, and then only times. */
#pragma once

#include "agent/sampler/sample_queue.h"

#define MAX_WAITING_BYTES ((size_t)16 << 20)

typedef struct WaitingThreads WaitingThreads;

/* `queue` must outlive the result. */
WaitingThreads *waiting_threads_new(SampleQueue *queue);
void waiting_threads_free(WaitingThreads *threads);

/* `record` is followed by its words. `runtimes` may be NULL. */
void waiting_threads_set_stack(WaitingThreads *threads, const struct sample_record *record,
                               AddressSpace *space, RuntimeSet *runtimes);

/* Queues a sample with the thread's stack. `time` is the record's, as Unix time. */
void waiting_threads_add_time(WaitingThreads *threads, const struct wait_time_record *record,
                              int64_t time);

/* Forgets the threads that the kernel no longer reports on. `now` is monotonic. */
void waiting_threads_sweep(WaitingThreads *threads, int64_t now);
