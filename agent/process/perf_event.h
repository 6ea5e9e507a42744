/* Opens one software perf event on each CPU. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdint.h>

/* An array of descriptors, which closes them when it is freed. Offline CPUs are left out. */
GArray *perf_event_open_on_cpus(struct perf_event_attr attributes, GError **error);

/* The same for timers of `period` ns. `cgroup_fd` limits them to that cgroup, unless it is -1.
 * `cookie` is kept in each event's `config1`, for BPF programs that can get none of their own.
 *
 * A sample holds its thread up, so one taken just after it on another CPU would find that thread's
 * partners waiting. Timers of whole CPUs therefore start one by one, which takes a few
 * milliseconds. A cgroup's run only while it does, and drift apart by themselves. */
GArray *perf_event_open_timers(uint32_t period, uint64_t cookie, int cgroup_fd, GError **error);
