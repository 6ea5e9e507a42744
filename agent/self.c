#include "agent/self.h"

#include <linux/capability.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static char *read_text(const char *path)
{
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

static void add_process(SelfCost *cost, pid_t pid)
{
    clockid_t clock = 0;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0)
        cost->cpu_seconds += used.tv_sec + used.tv_nsec / 1e9;

    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
    g_autofree char *status = read_text(path);
    const char *line = strstr(status, "RssAnon:");
    if (line)
        cost->memory_bytes += g_ascii_strtoull(line + strlen("RssAnon:"), NULL, 10) * 1024;
}

static void add_children_of(SelfCost *cost, const char *thread)
{
    g_autofree char *path = g_strdup_printf("/proc/self/task/%s/children", thread);
    g_autofree char *children = read_text(path);
    char *rest = children;
    for (pid_t pid; (pid = strtol(rest, &rest, 10)) > 0;)
        add_process(cost, pid);
}

SelfCost self_cost(void)
{
    struct rusage ended = {0};
    getrusage(RUSAGE_CHILDREN, &ended);
    SelfCost cost = {
        .cpu_seconds = ended.ru_utime.tv_sec + ended.ru_stime.tv_sec +
                       (ended.ru_utime.tv_usec + ended.ru_stime.tv_usec) / 1e6,
    };
    add_process(&cost, getpid());
    g_autoptr(GDir) threads = g_dir_open("/proc/self/task", 0, NULL);
    for (const char *thread; threads && (thread = g_dir_read_name(threads));)
        add_children_of(&cost, thread);
    return cost;
}

static bool holds(const struct __user_cap_data_struct *sets, int capability)
{
    return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

json_t *self_missing_capabilities(void)
{
    static const struct {
        const char *name;
        int number;
        bool within_sys_admin;
    } wanted[] = {
        {"BPF", CAP_BPF, true},
        {"PERFMON", CAP_PERFMON, true},
        {"SYS_PTRACE", CAP_SYS_PTRACE},
        {"DAC_READ_SEARCH", CAP_DAC_READ_SEARCH},
        {"CHECKPOINT_RESTORE", CAP_CHECKPOINT_RESTORE, true},
        {"SYSLOG", CAP_SYSLOG},
    };
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);

    json_t *missing = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
        if (!holds(sets, wanted[i].number) &&
            !(wanted[i].within_sys_admin && holds(sets, CAP_SYS_ADMIN)))
            json_array_append_new(missing, json_string(wanted[i].name));
    return missing;
}
