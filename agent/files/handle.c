#include "agent/files/handle.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "agent/files/errand.h"

/* A mount or a rename anywhere on the node can spoil a look-up. */
#define FIND_ATTEMPTS 3

typedef struct {
    int from;
    char *path; /* to find below `from`; NULL to open `from` itself */
    int result, error;
} Opening;

static bool examine(int fd, struct statx *found)
{
    unsigned wanted = STATX_BASIC_STATS | STATX_MNT_ID;
    return fd >= 0 && statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, wanted, found) == 0;
}

static int64_t nanoseconds(struct statx_timestamp time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + time.tv_nsec);
}

static uint64_t device_of(int fd)
{
    struct statx found;
    return examine(fd, &found) ? makedev(found.stx_dev_major, found.stx_dev_minor) : 0;
}

bool handle_status(int handle, FileStatus *status)
{
    struct statx found;
    if (!examine(handle, &found) || !S_ISREG(found.stx_mode))
        return false;
    *status = (FileStatus){
        .device = makedev(found.stx_dev_major, found.stx_dev_minor),
        .inode = found.stx_ino,
        .size = found.stx_size,
        .modified = nanoseconds(found.stx_mtime),
        .changed = nanoseconds(found.stx_ctime),
        .mount = found.stx_mnt_id,
        .owner = found.stx_uid,
        .links = found.stx_nlink,
    };
    return true;
}

static int find(int root, const char *path, uint64_t rules)
{
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC,
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | rules,
    };
    for (int attempt = 1;; attempt++) {
        int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
        if (handle >= 0 || errno != EAGAIN || attempt == FIND_ATTEMPTS)
            return handle;
    }
}

int handle_find_cached(int root, const char *path)
{
    return find(root, path, RESOLVE_CACHED);
}

int handle_find_blocking(int root, const char *path)
{
    return find(root, path, 0);
}

int handle_open_blocking(int handle)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", handle);
    return open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

static void run_opening(void *box)
{
    Opening *opening = box;
    opening->result = opening->path ? handle_find_blocking(opening->from, opening->path)
                                    : handle_open_blocking(opening->from);
    opening->error = errno;
}

static void clear_opening(void *box)
{
    Opening *opening = box;
    if (opening->result >= 0)
        close(opening->result);
    close(opening->from);
    g_free(opening->path);
}

static int open_in_errand(ErrandPlace place, int from, const char *path)
{
    int copy = fcntl(from, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return -1;
    Opening *opening = g_atomic_rc_box_new(Opening);
    *opening = (Opening){copy, g_strdup(path), -1};
    bool done =
        errand_run(place, HANDLE_PATIENCE_MS, run_opening, opening, clear_opening) == ERRAND_DONE;
    int result = done ? g_steal_fd(&opening->result) : -1;
    int error = done ? opening->error : ETIMEDOUT;
    g_atomic_rc_box_release_full(opening, clear_opening);
    errno = error;
    return result;
}

int handle_find(int root, const char *path)
{
    return open_in_errand((ErrandPlace){PLACE_ROOT, device_of(root)}, root, path);
}

int handle_open(int handle)
{
    return open_in_errand((ErrandPlace){PLACE_DEVICE, device_of(handle)}, handle, NULL);
}

static void run_close(void *box)
{
    close(*(int *)box);
}

void handle_close_opened(int fd)
{
    int *box = g_atomic_rc_box_dup(sizeof fd, &fd);
    errand_run((ErrandPlace){PLACE_NOWHERE}, HANDLE_PATIENCE_MS, run_close, box, NULL);
    g_atomic_rc_box_release(box);
}
