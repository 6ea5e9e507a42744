#include "tests/sampler/probes.h"

#include <bpf/bpf.h>
#include <glib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

int probes_find_switch_link(void)
{
    g_autoptr(GDir) folder = g_dir_open("/proc/self/fdinfo", 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename("/proc/self/fdinfo", name, NULL);
        g_autofree char *text = NULL;
        if (g_file_get_contents(path, &text, NULL, NULL) && strstr(text, "\tsched_switch\n"))
            return (int)g_ascii_strtoll(name, NULL, 10);
    }
    return -1;
}

static bool replace(int old, int with)
{
    return with >= 0 && dup2(with, old) == old && close(with) == 0;
}

bool probes_pause(int link)
{
    struct bpf_link_info info = {0};
    __u32 size = sizeof info;
    return bpf_obj_get_info_by_fd(link, &info, &size) == 0 &&
           replace(link, bpf_prog_get_fd_by_id(info.prog_id)) &&
           prctl(PR_TASK_PERF_EVENTS_DISABLE) == 0;
}

bool probes_resume(int link)
{
    return replace(link, bpf_raw_tracepoint_open(NULL, link)) &&
           prctl(PR_TASK_PERF_EVENTS_ENABLE) == 0;
}
