/* The sampler's parts, for sampler.c, which drives them, and status.c, which reports on them. */
#pragma once

#include "agent/process/process_table.h"
#include "agent/sampler/code_map.h"
#include "agent/sampler/container_names.h"
#include "agent/sampler/sample_queue.h"
#include "agent/sampler/sampler.h"
#include "agent/sampler/targets.h"
#include "agent/sampler/waiting_threads.h"
#include "agent/sampler/waits.h"
#include "agent/sampler/wakeups.h"

struct Sampler {
    KernelTraits kernel;
    GPtrArray *warnings; /* those known at the start */

    Programs *programs;
    Targets *targets; /* NULL once finished */
    struct ring_buffer *records;
    ProcessEvents *events;
    ProcessTable *processes;
    Symbolizer *symbolizer;
    Binaries *binaries;
    CodeMap *code_map;
    Runtimes *runtimes;
    ContainerNames *containers;
    SampleQueue *queue;
    Waits *waits; /* NULL unless a target wants them */
    bool expects_waits;
    WaitingThreads *waiting;
    Wakeups *wakeups;

    int64_t clock_offset; /* from CLOCK_MONOTONIC to Unix time */
    int64_t dispatched_at;
    bool gather_stragglers;
    int64_t asked_at;   /* for names; monotonic */
    bool met_new_files; /* in this dispatch */
    uint64_t event_losses;
};
