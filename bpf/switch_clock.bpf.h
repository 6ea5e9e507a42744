/* The time of a context switch, mostly without reading the clock, which would be the largest part
 * of what a switch costs.
 *
 * The scheduler has just read its own, so this adds that clock's progress to a recent reading. The
 * scheduler's may be microseconds old, and more so for some kinds of switch. A few switches read
 * the clock anyway, and report the error for all, so that sums of `time + correction` are unbiased.
 */
#pragma once

#include "bpf/kernel.bpf.h"

#define CLOCK_READING_LASTS_NS 1000000
#define CLOCK_CHECK_ODDS 32

/* One for each CPU. */
struct switch_clock {
    __u64 reading, scheduler_reading;
};

struct instant {
    __u64 time;
    __s64 correction;
};

/* 0 on a kernel without group scheduling. */
static __always_inline __u64 scheduler_time(struct task_struct *task)
{
    return bpf_core_field_exists(task->se.cfs_rq) ? task->se.cfs_rq->rq->clock : 0;
}

static __always_inline struct instant switch_instant(struct switch_clock *clock,
                                                     struct task_struct *leaving, __u32 random)
{
    __u64 scheduler = scheduler_time(leaving), elapsed = scheduler - clock->scheduler_reading;
    if (!scheduler || elapsed > CLOCK_READING_LASTS_NS) {
        *clock = (struct switch_clock){bpf_ktime_get_ns(), scheduler};
        return (struct instant){clock->reading, 0};
    }
    __u64 time = clock->reading + elapsed;
    if (random % CLOCK_CHECK_ODDS)
        return (struct instant){time, 0};
    return (struct instant){time, (bpf_ktime_get_ns() - time) * CLOCK_CHECK_ODDS};
}
