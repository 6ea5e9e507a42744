/* Containers' files, whose mounts can hang. The agent holds them as handles: O_PATH descriptors,
 * which can be copied, examined and closed without a word to their file system. A readable one is
 * kept only for a moment, since even closing it, as each new child does, waits for a FUSE server.
 *
 * Paths resolve inside `root`, which neither a link nor ".." can leave. Failure is -1 and errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* For the calls that wait, which then fail with ETIMEDOUT. */
#define HANDLE_PATIENCE_MS 2000

typedef struct {
    uint64_t device, inode, size;
    int64_t modified, changed; /* Unix time, in ns */
    uint64_t mount;            /* as in /proc/PID/mountinfo */
    uint32_t owner, links;
} FileStatus;

/* These two never wait: they use what the kernel has cached. */

/* False for anything but a regular file, since merely opening a device or a FIFO has effects. */
bool handle_status(int handle, FileStatus *status);
int handle_find_cached(int root, const char *path);

/* These wait up to HANDLE_PATIENCE_MS, and not at all where an earlier call is still waiting. */

int handle_find(int root, const char *path);
int handle_open(int handle); /* for reading */
void handle_close_opened(int fd);

/* These can wait for ever, so they are for errands. */

int handle_find_blocking(int root, const char *path);
int handle_open_blocking(int handle);
