#include "agent/self.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "agent/confine/capabilities.h"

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

json_t *self_missing_capabilities(void)
{
    static const struct {
        const char *name;
        uint64_t any_of;
    } wanted[] = {
        {"BPF", CAPABILITY(BPF) | CAPABILITY(SYS_ADMIN)},
        {"PERFMON", CAPABILITY(PERFMON) | CAPABILITY(SYS_ADMIN)},
        {"SYS_PTRACE", CAPABILITY(SYS_PTRACE)},
        {"DAC_READ_SEARCH", CAPABILITY(DAC_READ_SEARCH)},
        {"CHECKPOINT_RESTORE", CAPABILITY(CHECKPOINT_RESTORE) | CAPABILITY(SYS_ADMIN)},
        {"SYSLOG", CAPABILITY(SYSLOG)},
    };
    uint64_t held = capabilities_effective();
    json_t *missing = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
        if (!(held & wanted[i].any_of))
            json_array_append_new(missing, json_string(wanted[i].name));
    return missing;
}
