/* Runs the command of `ci run` once at a time, under the agent and with a receiver for SDKs. */
#pragma once

#include "cli/frame/args.h"
#include "lib/profile/profile.h"

/* Names the file that a workload touches when its warm-up is over. */
#define START_FILE_VARIABLE "KILN_START_FILE"

typedef struct {
    int status;          /* the command's */
    bool failed;         /* it is not to be compared with whole runs */
    GPtrArray *profiles; /* one for each type that has samples */
    GError *problem;     /* why they are empty, or why sampling failed */
} Run;

void run_free(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

typedef struct Runner Runner;

/* Borrows `args`. From here on the plugin catches interrupts. */
Runner *runner_new(const Args *args, GError **error);
void runner_free(Runner *runner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Runner, runner_free)

/* NULL if the command was not started. Shows each warning the first time that it comes up. */
Run *runner_run(Runner *runner, GError **error);

/* Whether the plugin has been asked to end. */
bool runner_interrupted(const Runner *runner);
