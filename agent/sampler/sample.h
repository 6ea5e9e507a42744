/* What the sampler gives out, and the limits on its targets. */
#pragma once

#include "lib/profile/stack_table.h"

#define SAMPLER_MAX_TARGETS 4096
#define SAMPLER_MAX_FREQUENCY 10000

/* Never 0, and never used twice. */
typedef uint32_t TargetId;

typedef enum {
    SAMPLE_CPU,
    SAMPLE_OFFCPU,
    SAMPLE_WALL, /* no event has this type: it is the other two together */
} SampleType;

/* Why a stack has none of the application's own frames. */
typedef enum {
    GAP_NONE,
    GAP_UNREAD_RUNTIME, /* the subject is the language */
    GAP_RUNTIME_ITSELF, /* likewise; the thread was running none of that */
    GAP_STRIPPED,       /* the binary */
    GAP_GENERATED,
    GAP_BROKEN, /* the truncation's name */
    GAP_SYSTEM,
} GapReason;

typedef struct {
    GapReason reason;
    StringId subject;
} FrameGap;

/* One event. Equal samples are not added up. */
typedef struct {
    TargetId target;
    SampleType type;
    /* The name of the directory just below the target's cgroup that the thread ran in or under, or
     * "", which is KERNEL_THREAD_GROUP for a kernel thread. It lasts until the next collection. */
    const char *container;
    int64_t second; /* Unix time */
    int64_t time;   /* the same in ns */
    StackId stack;
    LabelSetId labels; /* `process` and `thread` */
    int64_t weight;    /* in ns: for SAMPLE_CPU, the period of the target's timer */
    FrameGap gap;      /* only for SAMPLE_CPU */
    bool truncated;
} TargetSample;
