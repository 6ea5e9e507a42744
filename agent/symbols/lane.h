/* A thread and a parser child that do one job at a time. Slow work has lanes of its own, so it
 * never holds up quick work. */
#pragma once

#include "agent/symbols/parser.h"

typedef enum {
    LANE_TABLES, /* inspection first, then unwind tables from the smallest file up */
    LANE_SYMBOLS,
    LANE_DWARF,
    LANE_DOWNLOADS,
    LANE_COUNT,
} LaneName;

typedef struct Lane Lane;
typedef struct LaneJob LaneJob;

/* The first member of a larger struct. */
struct LaneJob {
    void (*run)(LaneJob *job, Parser *parser);
    uint64_t rank; /* lower runs first; equal ones run in order */
};

/* All borrowed for the lane's life. */
typedef struct {
    GAsyncQueue *finished; /* gets each job after it has run */
    int wake_fd;           /* an eventfd, written after that */
    const Cancel *cancel;
    unsigned time_limit_ms;
    unsigned idle_seconds; /* a child with no work for this long is ended */
} LaneOptions;

Lane *lane_new(const char *name, const LaneOptions *options);

/* Trigger `cancel` first. Jobs that are waiting go to `finished` without being run. */
void lane_free(Lane *lane);

void lane_push(Lane *lane, LaneJob *job);
