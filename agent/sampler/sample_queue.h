/* Samples between the kernel's ring and the caller's stack table. Each waits here, with the address
 * space that it was taken in, until its frames have names. */
#pragma once

#include "agent/sampler/sample.h"
#include "agent/sampler/stack_namer.h"

/* Past half of this, samples stop waiting for names; past a target's quota, its new ones are
 * dropped. */
#define MAX_QUEUE_BYTES ((size_t)32 << 20)

/* A process with many mappings that keeps changing them gives each sample a space of its own. Once
 * its target's large spaces fill their quota of this, a sample that would keep another is dropped.
 */
#define MAX_QUEUED_SPACE_BYTES ((size_t)8 << 20)
#define LARGE_SPACE_MAPPINGS 256

typedef struct SampleQueue SampleQueue;

typedef struct {
    uint64_t by_truncation[TRUNCATION_COUNT]; /* of the samples given out */
    uint64_t frames;                          /* in them, not counting inlined ones */
    uint64_t dropped;
    unsigned waiting; /* for names, when samples were last taken */
} QueueStats;

/* Takes over `namer`. */
SampleQueue *sample_queue_new(StackNamer *namer);
void sample_queue_free(SampleQueue *queue);

/* `record` is followed by its words. `runtimes` may be NULL. `time` is Unix time. */
void sample_queue_add(SampleQueue *queue, const struct sample_record *record, AddressSpace *space,
                      RuntimeSet *runtimes, int64_t time);

/* Starts a collection into `table`, which ends the life of the last one's `container` strings. */
void sample_queue_begin(SampleQueue *queue, StackTable *table);

/* Moves to `samples` those from before `until` that have their names or are from before `overdue`.
 * Returns false if any from before `until` is still waiting. */
bool sample_queue_take(SampleQueue *queue, int64_t until, int64_t overdue, GArray *samples);

void sample_queue_forget_target(SampleQueue *queue, TargetId target);

QueueStats sample_queue_stats(const SampleQueue *queue);
