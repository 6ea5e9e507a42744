/* A binary's work, on its way to a lane and back. */
#pragma once

#include "agent/symbols/binary_private.h"
#include "agent/symbols/state.h"

typedef struct Job Job;

/* The first member of a larger struct from g_new0, which is freed after `finish`. A job whose
 * reply says that a mount hangs is run again later. */
struct Job {
    LaneJob lane_job;
    Binary *binary;
    LaneName lane;
    void (*run)(Job *job, Parser *parser); /* in the lane, unless the binary was released */
    void (*finish)(Job *job);              /* in symbolizer_dispatch, with the same exception */
    void (*clear)(Job *job);               /* always; may be NULL */
    int64_t parked_at;
    ParseReply reply; /* its problem is counted, and its bytes freed */
};

void job_submit(Job *job, Binary *binary, LaneName lane);

/* Finishes and frees a job that a lane has run, or parks it. */
void job_take_in(Symbolizer *symbolizer, Job *job);
void jobs_retry_parked(Symbolizer *symbolizer);

/* Stops the lanes, and frees every job without finishing it. */
void jobs_abandon(Symbolizer *symbolizer);

/* Frees a binary that has neither references nor jobs. */
void binary_free_if_unused(Binary *binary);

/* Counts and logs each problem once for a binary. */
void binary_count_problem(Binary *binary, SymbolProblem problem);
