/* The kernel's list of targets, and the timers that sample them. sampler.h describes the calls. */
#pragma once

#include "agent/kernel/programs.h"
#include "agent/sampler/sample.h"

typedef struct Targets Targets;

/* Starts the base timer. `programs` must outlive the result. */
Targets *targets_new(Programs *programs, unsigned base_frequency, GError **error);

/* Stops all timers. */
void targets_free(Targets *targets);

TargetId targets_add_cgroup(Targets *targets, const char *directory, const char *timer_directory,
                            unsigned frequency, GError **error);
TargetId targets_exclude_cgroup(Targets *targets, const char *directory, GError **error);
TargetId targets_add_process(Targets *targets, pid_t pid, unsigned frequency, GError **error);
bool targets_set_frequency(Targets *targets, TargetId id, unsigned frequency, GError **error);
/* Marks the target as wanting its time off the CPU, or not. */
void targets_set_waits(Targets *targets, TargetId id, bool wanted);
bool targets_want_waits(const Targets *targets);
void targets_remove(Targets *targets, TargetId id);
