#include "agent/process/perf_event.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#include "agent/process/perf_opener.h"
#include "lib/base/error.h"

#define MAX_SPREAD_US 2000 /* the caller waits, and a node may need timers for each of its pods */

static void close_descriptor(void *fd)
{
    close(*(int *)fd);
}

static void explain(int number, GError **error)
{
    g_autofree char *paranoia = NULL;
    g_file_get_contents("/proc/sys/kernel/perf_event_paranoid", &paranoia, NULL, NULL);
    if (number == EPIPE)
        fail_with(error, KILN_ERROR_FAILED,
                  "the child that opens perf events has ended: restart the agent");
    else if (number == EACCES && paranoia && g_ascii_strtoll(paranoia, NULL, 10) > 2)
        fail_with(error, KILN_ERROR_DENIED,
                  "kernel.perf_event_paranoid is %s, which keeps perf events for CAP_SYS_ADMIN: "
                  "start the agent with that (agent.sysAdmin=auto in the chart), or lower it to 2",
                  g_strstrip(paranoia));
    else if (number == EACCES)
        fail_with(error, KILN_ERROR_DENIED,
                  "perf_event_open is denied although the agent has CAP_PERFMON: run it outside "
                  "any user namespace, and under SELinux as spc_t (agent.seLinuxOptions)");
    else if (number == EPERM || number == ENOSYS)
        fail_with(error, KILN_ERROR_DENIED,
                  "perf_event_open is denied although the agent has CAP_PERFMON: allow it in the "
                  "seccomp profile, as CRI-O's does with agent.sysAdmin=auto in the chart");
    else
        fail_with(error, KILN_ERROR_FAILED, "cannot open a perf event: %s", g_strerror(number));
}

static GArray *open_on_cpus(struct perf_event_attr attributes, int cgroup_fd, unsigned spread_us,
                            GError **error)
{
    g_autoptr(GArray) descriptors = g_array_new(false, false, sizeof(int));
    g_array_set_clear_func(descriptors, close_descriptor);
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
        int fd = perf_opener_open(&attributes, cgroup_fd, cpu);
        if (fd >= 0) {
            g_array_append_val(descriptors, fd);
            if (spread_us && descriptors->len < online)
                g_usleep(spread_us / online);
        } else if (errno != ENODEV) {
            explain(errno, error);
            return NULL;
        }
    }
    if (!descriptors->len) {
        explain(ENODEV, error);
        return NULL;
    }
    return g_steal_pointer(&descriptors);
}

GArray *perf_event_open_on_cpus(struct perf_event_attr attributes, GError **error)
{
    return open_on_cpus(attributes, -1, 0, error);
}

GArray *perf_event_open_timers(uint32_t period, uint64_t cookie, int cgroup_fd, GError **error)
{
    struct perf_event_attr attributes = {
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .config1 = cookie,
        .sample_period = period,
        .exclude_idle = true,
    };
    unsigned spread_us = cgroup_fd < 0 ? MIN(period / 1000, MAX_SPREAD_US) : 0;
    return open_on_cpus(attributes, cgroup_fd, spread_us, error);
}
