/* Samples the stacks of chosen cgroups and process trees.
 *
 * Call everything from one thread, and do not keep it from sampler_dispatch for long: that is where
 * a new process gets its unwind tables. The program's main must call parser_child_run.
 *
 *     when sampler_fd is readable:  sampler_dispatch(sampler);
 *     each second:                  sampler_collect(sampler, now, table, samples);
 *     at the end:                   sampler_finish(sampler, table, samples); */
#pragma once

#include <sys/types.h>

#include "agent/sampler/sample.h"
#include "lib/base/json.h"

/* A sample waits this long for the names of its frames, and is then given out without them. */
#define SAMPLER_MAX_DELAY_SECONDS 15

typedef struct Sampler Sampler;

typedef struct {
    unsigned frequency;          /* of the base timer, in Hz; targets at this rate cost least */
    bool frame_pointers_only;    /* --frame-pointers: build and use no unwind tables */
    bool allow_freezing_kernel;  /* --allow-freezing-kernel: see kernel_may_freeze */
    const char *debuginfod_urls; /* separated by spaces; NULL for no downloads */
    bool gather_stragglers; /* a few samples may wait 3 s, so that names are asked for at once */
} SamplerOptions;

/* Counts since the start. */
typedef struct {
    uint64_t samples;
    uint64_t samples_dropped;
    uint64_t stacks_truncated;
    uint64_t outside_ns;  /* CPU time that was neither idle nor in a target */
    uint64_t excluded_ns; /* the part of that in excluded cgroups */
} SamplerStats;

/* Loads the BPF programs and starts the base timer. An error is one line, with the cause and the
 * fix; its code is KILN_ERROR_DENIED for a missing capability. */
Sampler *sampler_new(const SamplerOptions *options, GError **error);
void sampler_free(Sampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sampler, sampler_free)

/* Samples all that runs in or below `directory`, which is on cgroup v2 or in v1's `pids` hierarchy.
 * Where targets nest, the innermost gets the sample. Returns 0 on failure.
 *
 * A rate other than the base one takes timers that are scoped to `timer_directory`: the same group
 * in v1's `perf_event` hierarchy where that is mounted, else NULL for `directory` itself. If the
 * kernel refuses that scope, the timers run on whole CPUs, which gives the same samples. */
TargetId sampler_add_cgroup(Sampler *sampler, const char *directory, const char *timer_directory,
                            unsigned frequency, GError **error);

/* Keeps what runs in or below `directory` out of the targets above it, until the result is removed
 * as a target is. Targets below it are still sampled. Returns 0 on failure. */
TargetId sampler_exclude_cgroup(Sampler *sampler, const char *directory, GError **error);

/* Samples all threads of `pid`, of its present descendants, and of all that they fork. `pid` is in
 * the caller's PID namespace. Returns 0 on failure. */
TargetId sampler_add_process(Sampler *sampler, pid_t pid, unsigned frequency, GError **error);

/* On failure the target keeps its rate. */
bool sampler_set_frequency(Sampler *sampler, TargetId target, unsigned frequency, GError **error);

/* Whether the target also gets SAMPLE_OFFCPU, for all its threads and from now on. The first to ask
 * has the programs for that loaded, which takes a moment and can fail. */
bool sampler_set_waits(Sampler *sampler, TargetId target, bool wanted, GError **error);

/* Loads now what sampler_set_waits would, and keeps it through the next sampler_collect. */
void sampler_expect_waits(Sampler *sampler);

/* Samples that were already taken still come, for up to SAMPLER_MAX_DELAY_SECONDS. */
void sampler_remove_target(Sampler *sampler, TargetId target);

int sampler_fd(const Sampler *sampler);
void sampler_dispatch(Sampler *sampler);

/* Appends to `samples`, an array of TargetSample with ids in `table`, those that were taken before
 * the Unix time `until` (in ns) and whose names are known. The others come in a later call, with
 * their own `second`. Processes and cgroups need not exist any more. The sampler keeps a reference
 * to the last `table`; changing tables costs no parsing. */
void sampler_collect(Sampler *sampler, int64_t until, StackTable *table, GArray *samples);

/* Stops sampling for good, waits up to `timeout` ns for names, and collects every sample. */
void sampler_finish(Sampler *sampler, int64_t timeout, StackTable *table, GArray *samples);

/* Loads now the runtimes' programs, which else waits for each one's first process. Returns a new
 * array of {"name": the feature's, "about": what it gives, "problem": a line or null}. */
json_t *sampler_load_runtimes(Sampler *sampler);

/* Why a feature that has been tried does not work here, or NULL. It is among the warnings. */
const char *sampler_loss(const Sampler *sampler, const char *feature);

SamplerStats sampler_stats(const Sampler *sampler);

/* A new object: {"kernel": "6.1.158", "unwinder": "tables" or "frame_pointers",
 * "warnings": [one line for each thing that limits the stacks, with its fix],
 * "samples": N, "waiting": N, "dropped": {reason: N}, "truncated": {reason: N},
 * "problems": {reason: N}, "outside_cpu_seconds": S, "processes": N, "binaries": N,
 * "tables_pending": N, "unwind_table_bytes": N, "runtimes": {name: processes}}. */
json_t *sampler_status(const Sampler *sampler);

/* A new array with a line for each reason why a runtime's frames are missing in the target, or in
 * any with target 0. */
json_t *sampler_runtime_problems(const Sampler *sampler, TargetId target);

/* The same numbers and the symbolizer's, in Prometheus' format. */
void sampler_write_metrics(const Sampler *sampler, GString *out);
