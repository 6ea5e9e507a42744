/* Opens software perf events, by way of a child process if one was started.
 *
 * Debian's and Ubuntu's kernels can keep perf_event_open for CAP_SYS_ADMIN, and the agent needs the
 * call whenever a pod gets a rate of its own. So the child keeps that capability, and the agent
 * need not. The child reads nothing but these requests, and can make no other use of it. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

/* Call it before any thread starts. The child ends when this process does. Sets errno. */
bool perf_opener_start(void);

/* An event on `cpu`, limited to `cgroup_fd` unless that is -1. Returns its descriptor, or -1 with
 * errno, which is EPIPE if the child is gone. For one thread at a time. */
int perf_opener_open(const struct perf_event_attr *attributes, int cgroup_fd, int cpu);
