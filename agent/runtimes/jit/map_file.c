/* /tmp may be any mount, so the file is found and read in an errand. Whether there is anything to
 * read is known without one. */
#include "agent/runtimes/jit/map_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "agent/files/errand.h"
#include "agent/files/handle.h"
#include "agent/process/procfs.h"
#include "lib/base/time.h"

#define TAIL_BYTES 64
#define CLOCK_SLACK_SECONDS 2
#define PATIENCE_MS 100

/* How far which file has been read. */
typedef struct {
    int handle;
    FileStatus status;
    const char *obstacle;
    off_t position;
    size_t tail_size;
    char tail[TAIL_BYTES]; /* what precedes `position`, which shows if the file is written anew */
} Bookmark;

/* One errand, which moves a bookmark of its own. */
typedef struct {
    pid_t pid;
    Bookmark mark;
    bool restarted; /* the names so far do not hold */
    char *bytes;
    size_t count;
    int done; /* atomic */
} Reading;

struct MapFile {
    pid_t pid;
    uint32_t target;
    Bookmark mark;
    Reading *reading; /* not yet taken in, or NULL */
    PerfMap *names;
    bool current;
    bool in_skipped_line;
};

MapFile *map_file_new(pid_t pid, uint32_t target)
{
    MapFile *file = g_new(MapFile, 1);
    *file = (MapFile){pid, target, {.handle = -1}};
    return file;
}

static void set_handle(Bookmark *mark, int handle)
{
    if (mark->handle >= 0)
        close(mark->handle);
    mark->handle = handle;
}

static void reading_clear(void *box)
{
    Reading *reading = box;
    set_handle(&reading->mark, -1);
    g_free(reading->bytes);
}

static void reading_unref(Reading *reading)
{
    g_atomic_rc_box_release_full(reading, reading_clear);
}

void map_file_free(MapFile *file)
{
    set_handle(&file->mark, -1);
    g_clear_pointer(&file->reading, reading_unref);
    g_clear_pointer(&file->names, perf_map_free);
    g_free(file);
}

static void restart_at(Reading *reading, off_t position)
{
    reading->restarted = true;
    reading->mark.position = position;
    reading->mark.tail_size = 0;
}

/* A restarted container has the same PID, and may have the same /tmp. */
static const char *distrust(const FileStatus *status, ProcessIdentity identity)
{
    if (status->owner != 0 && status->owner != identity.user)
        return "belongs to another user";
    if (status->modified / NS_PER_SECOND + CLOCK_SLACK_SECONDS < identity.start_time)
        return "is older than the process";
    return NULL;
}

static void find_file(Reading *reading)
{
    int root_fd = procfs_open_root(reading->pid);
    if (root_fd < 0)
        return;
    ProcessIdentity identity = procfs_identity(reading->pid);
    g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", identity.own_pid);
    int handle = handle_find_blocking(root_fd, path);
    bool missing = handle < 0 && errno == ENOENT;
    close(root_fd);

    FileStatus status;
    reading->mark.obstacle = handle_status(handle, &status) ? distrust(&status, identity)
                             : missing                      ? NULL
                                                            : "is not a regular, readable file";
    if (!missing && !reading->mark.obstacle) {
        set_handle(&reading->mark, handle);
        restart_at(reading, 0);
    } else if (handle >= 0) {
        close(handle);
    }
}

static bool was_rewritten(const Bookmark *mark, int fd)
{
    char tail[TAIL_BYTES];
    ssize_t size = (ssize_t)mark->tail_size;
    return pread(fd, tail, size, mark->position - size) != size ||
           memcmp(tail, mark->tail, size) != 0;
}

static void read_on(Reading *reading, int fd)
{
    Bookmark *mark = &reading->mark;
    off_t size = (off_t)mark->status.size;
    if (was_rewritten(mark, fd))
        restart_at(reading, 0);
    if (size - mark->position > MAP_FILE_BACKLOG_BYTES)
        restart_at(reading, size - MAP_FILE_BACKLOG_BYTES / 2);

    size_t wanted = CLAMP(size - mark->position, 0, MAP_FILE_STEP_BYTES);
    reading->bytes = g_malloc(wanted);
    ssize_t count = wanted ? pread(fd, reading->bytes, wanted, mark->position) : 0;
    if (count <= 0)
        return;
    reading->count = count;
    mark->position += count;
    mark->tail_size = MIN(count, TAIL_BYTES);
    memcpy(mark->tail, reading->bytes + count - mark->tail_size, mark->tail_size);
}

static void run_reading(void *box)
{
    Reading *reading = box;
    Bookmark *mark = &reading->mark;
    /* A deleted file may still be written to, so it is kept until there is another. */
    if (!handle_status(mark->handle, &mark->status) || !mark->status.links)
        find_file(reading);
    int fd = handle_status(mark->handle, &mark->status) ? handle_open_blocking(mark->handle) : -1;
    if (fd >= 0) {
        read_on(reading, fd);
        close(fd);
    }
    g_atomic_int_set(&reading->done, true);
}

static bool is_unchanged(const MapFile *file)
{
    FileStatus now;
    return file->current && handle_status(file->mark.handle, &now) && now.links &&
           now.size == file->mark.status.size && now.changed == file->mark.status.changed;
}

static void start_reading(MapFile *file)
{
    Reading *reading = g_atomic_rc_box_new(Reading);
    *reading = (Reading){file->pid, file->mark};
    reading->mark.handle = fcntl(file->mark.handle, F_DUPFD_CLOEXEC, 0);
    ErrandPlace place = {PLACE_TARGET, file->target};
    ErrandResult result = errand_run(place, PATIENCE_MS, run_reading, reading, reading_clear);
    if (result != ERRAND_DONE)
        file->mark.obstacle = "is on a mount that does not answer";
    if (result == ERRAND_REFUSED)
        reading_unref(reading);
    else
        file->reading = reading;
}

static bool take_in(MapFile *file, Reading *reading, size_t limit)
{
    set_handle(&file->mark, -1);
    file->mark = reading->mark;
    reading->mark.handle = -1;
    if (reading->restarted) {
        g_clear_pointer(&file->names, perf_map_free);
        file->names = perf_map_new();
        file->in_skipped_line = file->mark.position > (off_t)reading->count;
    }
    bool was_current = file->current;
    file->current = file->names && reading->count < MAP_FILE_STEP_BYTES;
    if (!reading->count)
        return reading->restarted || file->current != was_current;

    const char *bytes = reading->bytes;
    const char *start = file->in_skipped_line ? memchr(bytes, '\n', reading->count) : bytes;
    file->in_skipped_line = !start;
    if (start)
        perf_map_feed(file->names, start, bytes + reading->count - start, limit);
    return true;
}

bool map_file_update(MapFile *file, size_t limit)
{
    if (file->names)
        perf_map_trim(file->names, limit);
    if (!file->reading && !is_unchanged(file))
        start_reading(file);
    if (!file->reading || !g_atomic_int_get(&file->reading->done))
        return false;
    bool changed = take_in(file, file->reading, limit);
    g_clear_pointer(&file->reading, reading_unref);
    return changed;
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
    return file->mark.obstacle;
}
