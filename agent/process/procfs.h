/* What /proc says about a process. Any of it can fail because the process has just gone. */
#pragma once

#include "agent/process/address_space.h"

/* NULL if the process has gone, or has no memory of its own. */
AddressSpace *procfs_read_space(pid_t pid, uint64_t *serials);

/* The text of its mappings, or NULL. */
char *procfs_read_maps(pid_t pid);

/* False once its first thread has exited. */
bool procfs_has_program(pid_t pid);

/* `pid`, or if that thread has exited, another of the process. Only a thread that runs gives the
 * process's memory and files, in /proc and in system calls. The calls here look for one. */
pid_t procfs_live_thread(pid_t pid);

/* The process's root directory, as O_PATH, or -1. */
int procfs_open_root(pid_t pid);

/* A handle of the regular file that is mapped, even if it was deleted or replaced, or -1. Paths
 * resolve only inside `root_fd`. It never waits for the file's mount. */
int procfs_find_mapping(pid_t pid, int root_fd, const Mapping *mapping);

/* A new string, never NULL, for procfs_is_in_overlay. */
char *procfs_read_mounts(pid_t pid);
bool procfs_is_in_overlay(const char *mounts, int handle);

/* All zeros if the process has gone. */
typedef struct {
    pid_t own_pid;      /* in its own PID namespace */
    uid_t user;         /* that owns the files it makes */
    int64_t start_time; /* Unix time, in seconds */
} ProcessIdentity;

ProcessIdentity procfs_identity(pid_t pid);

/* A memfd with a copy of the vDSO, which is the same in every 64-bit process, or -1. */
int procfs_open_vdso(void);

/* The pid_t of each child of any of the process's threads. */
GArray *procfs_children(pid_t pid);
