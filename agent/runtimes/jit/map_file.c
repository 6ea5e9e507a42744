#include "agent/runtimes/jit/map_file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/process/procfs.h"

#define TAIL_BYTES 64
#define CLOCK_SLACK_SECONDS 2

struct MapFile {
    pid_t pid;
    int fd;
    const char *obstacle;
    PerfMap *names;
    off_t position;
    bool current;
    bool in_skipped_line;
    size_t tail_size;
    char tail[TAIL_BYTES]; /* what precedes `position`, which shows if the file is written anew */
};

MapFile *map_file_new(pid_t pid)
{
    MapFile *file = g_new(MapFile, 1);
    *file = (MapFile){pid, -1, "is missing"};
    return file;
}

static void close_file(MapFile *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

void map_file_free(MapFile *file)
{
    close_file(file);
    g_clear_pointer(&file->names, perf_map_free);
    g_free(file);
}

static void restart_at(MapFile *file, off_t position)
{
    g_clear_pointer(&file->names, perf_map_free);
    file->names = perf_map_new();
    file->position = position;
    file->in_skipped_line = position > 0;
    file->tail_size = 0;
}

/* A restarted container has the same PID, and may have the same /tmp. */
static const char *distrust(const struct stat *status, ProcessIdentity identity)
{
    if (status->st_uid != 0 && status->st_uid != identity.user)
        return "belongs to another user";
    if (status->st_mtime + CLOCK_SLACK_SECONDS < identity.start_time)
        return "is older than the process";
    return NULL;
}

static bool open_file(MapFile *file)
{
    int root_fd = procfs_open_root(file->pid);
    if (root_fd < 0)
        return false;
    ProcessIdentity identity = procfs_identity(file->pid);
    g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", identity.own_pid);
    errno = 0;
    int fd = procfs_open_regular(root_fd, path);
    const char *failure = errno == ENOENT ? "is missing" : "is not a regular, readable file";
    close(root_fd);

    struct stat status;
    file->obstacle = fd < 0 || fstat(fd, &status) ? failure : distrust(&status, identity);
    if (file->obstacle) {
        if (fd >= 0)
            close(fd);
        return false;
    }
    close_file(file);
    file->fd = fd;
    restart_at(file, 0);
    return true;
}

static bool was_rewritten(const MapFile *file)
{
    char tail[TAIL_BYTES];
    ssize_t size = (ssize_t)file->tail_size;
    return pread(file->fd, tail, size, file->position - size) != size ||
           memcmp(tail, file->tail, size) != 0;
}

static bool read_on(MapFile *file, off_t file_size, size_t limit)
{
    size_t wanted = CLAMP(file_size - file->position, 0, MAP_FILE_STEP_BYTES);
    g_autofree char *bytes = g_malloc(wanted);
    ssize_t count = wanted ? pread(file->fd, bytes, wanted, file->position) : 0;
    file->current = count < MAP_FILE_STEP_BYTES;
    if (count <= 0)
        return false;
    file->position += count;
    file->tail_size = MIN(count, TAIL_BYTES);
    memcpy(file->tail, bytes + count - file->tail_size, file->tail_size);

    const char *start = file->in_skipped_line ? memchr(bytes, '\n', count) : bytes;
    file->in_skipped_line = !start;
    if (start)
        perf_map_feed(file->names, start, bytes + count - start, limit);
    return true;
}

bool map_file_update(MapFile *file, size_t limit)
{
    /* A deleted file may still be written to, so it is kept until there is another. */
    struct stat status;
    bool linked = file->fd >= 0 && fstat(file->fd, &status) == 0 && status.st_nlink;
    bool changed = !linked && open_file(file);
    if (file->fd < 0 || fstat(file->fd, &status))
        return false;
    if (was_rewritten(file)) {
        restart_at(file, 0);
        changed = true;
    }
    if (status.st_size - file->position > MAP_FILE_BACKLOG_BYTES)
        restart_at(file, status.st_size - MAP_FILE_BACKLOG_BYTES / 2);
    bool was_current = file->current;
    return read_on(file, status.st_size, limit) || changed || !was_current;
}

const PerfMap *map_file_names(const MapFile *file)
{
    return file->names;
}

bool map_file_is_current(const MapFile *file)
{
    return file->current;
}

const char *map_file_obstacle(const MapFile *file)
{
    return file->obstacle;
}
