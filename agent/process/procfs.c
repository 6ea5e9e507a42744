#include "agent/process/procfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/files/handle.h"

static char *read_text(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

static char *read_program(pid_t thread)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/exe", thread);
    return g_file_read_link(path, NULL);
}

bool procfs_has_program(pid_t pid)
{
    g_autofree char *program = read_program(pid);
    return program;
}

pid_t procfs_live_thread(pid_t pid)
{
    if (procfs_has_program(pid))
        return pid;
    g_autofree char *tasks = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) directory = g_dir_open(tasks, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        pid_t thread = (pid_t)g_ascii_strtoll(name, NULL, 10);
        if (procfs_has_program(thread))
            return thread;
    }
    return pid;
}

AddressSpace *procfs_read_space(pid_t pid, uint64_t *serials)
{
    pid_t thread = procfs_live_thread(pid);
    g_autofree char *maps = read_text(thread, "maps"), *program = read_program(thread);
    return maps && *maps ? address_space_parse(maps, program, serials) : NULL;
}

char *procfs_read_maps(pid_t pid)
{
    return read_text(procfs_live_thread(pid), "maps");
}

int procfs_open_root(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/root", procfs_live_thread(pid));
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static bool has_name(int handle, const char *path)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", handle);
    g_autofree char *target = g_file_read_link(link, NULL);
    return target && g_str_has_suffix(target, strrchr(path, '/'));
}

/* The process may have mapped something else since, hence the check. Overlayfs can give one file
 * two inode numbers, so through map_files the name will do. */
static int keep_if_same(int handle, const MappedFile *file, bool name_suffices)
{
    FileStatus status;
    if (handle < 0 ||
        (handle_status(handle, &status) &&
         (status.inode == file->inode || (name_suffices && has_name(handle, file->path)))))
        return handle;
    close(handle);
    return -1;
}

int procfs_find_mapping(pid_t pid, int root_fd, const Mapping *mapping)
{
    g_autofree char *link =
        g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, procfs_live_thread(pid),
                        mapping->file->start, mapping->file->end);
    int handle = keep_if_same(open(link, O_PATH | O_CLOEXEC), mapping->file, true);
    if (handle >= 0 || root_fd < 0)
        return handle;

    /* map_files needs the exact range, which changes when a part is mapped over. */
    return keep_if_same(handle_find_cached(root_fd, mapping->file->path), mapping->file, false);
}

char *procfs_read_mounts(pid_t pid)
{
    g_autofree char *mounts = read_text(procfs_live_thread(pid), "mountinfo");
    return g_strconcat("\n", mounts, NULL);
}

/* statfs would ask the file system. The kernel escapes spaces and newlines in a line's paths. */
bool procfs_is_in_overlay(const char *mounts, int handle)
{
    FileStatus status;
    if (!handle_status(handle, &status))
        return false;
    g_autofree char *start = g_strdup_printf("\n%" PRIu64 " ", status.mount);
    const char *line = strstr(mounts, start), *type = line ? strstr(line, " - ") : NULL;
    return type && g_str_has_prefix(type, " - overlay ");
}

/* The last number on a line of /proc/PID/status, which escapes newlines in the process's name. */
static uint64_t last_number(const char *status, const char *label)
{
    const char *line = strstr(status, label), *end = line ? strchr(line + 1, '\n') : NULL;
    const char *tab = end ? memrchr(line, '\t', end - line) : NULL;
    return tab ? g_ascii_strtoull(tab, NULL, 10) : 0;
}

ProcessIdentity procfs_identity(pid_t pid)
{
    enum {
        START_TIME_FIELD = 20
    }; /* after the name */
    g_autofree char *status = read_text(pid, "status"), *stat = read_text(pid, "stat");
    const char *name_end = stat ? strrchr(stat, ')') : NULL;
    g_auto(GStrv) fields = g_strsplit(name_end ? name_end : "", " ", 0);
    if (!status || g_strv_length(fields) <= START_TIME_FIELD)
        return (ProcessIdentity){0};
    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    int64_t started = g_ascii_strtoll(fields[START_TIME_FIELD], NULL, 10) / sysconf(_SC_CLK_TCK);
    return (ProcessIdentity){(pid_t)last_number(status, "\nNStgid:"), last_number(status, "\nUid:"),
                             time(NULL) - uptime.tv_sec + started};
}

int procfs_open_vdso(void)
{
    uint64_t serials = 0;
    g_autofree char *maps = NULL;
    if (!g_file_get_contents("/proc/self/maps", &maps, NULL, NULL))
        return -1;
    g_autoptr(AddressSpace) space = address_space_parse(maps, NULL, &serials);
    const Mapping *vdso = address_space_find(space, getauxval(AT_SYSINFO_EHDR));
    int fd = vdso ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (fd >= 0 && write(fd, (void *)vdso->start, vdso->end - vdso->start) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

GArray *procfs_children(pid_t pid)
{
    GArray *children = g_array_new(false, false, sizeof(pid_t));
    g_autofree char *tasks = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) directory = g_dir_open(tasks, 0, NULL);
    for (const char *thread; directory && (thread = g_dir_read_name(directory));) {
        g_autofree char *name = g_strdup_printf("task/%s/children", thread);
        g_autofree char *list = read_text(pid, name);
        pid_t child;
        for (char *rest = list; rest && (child = (pid_t)g_ascii_strtoll(rest, &rest, 10));)
            g_array_append_val(children, child);
    }
    return children;
}
