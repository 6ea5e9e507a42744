/* Opens one software perf event on each CPU. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>

/* An array of descriptors, which closes them when it is freed. CPUs that are offline are left out.
 * `cgroup_fd` limits the events to that cgroup, unless it is -1. */
GArray *perf_event_open_on_cpus(struct perf_event_attr attributes, int cgroup_fd, GError **error);
