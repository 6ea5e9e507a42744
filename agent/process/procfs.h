/* What /proc says about a process. Any of it can fail because the process has just gone. */
#pragma once

#include "agent/process/address_space.h"

/* NULL if the process has gone, or has no memory of its own. */
AddressSpace *procfs_read_space(pid_t pid, uint64_t *serials);

/* False once its first thread has exited. */
bool procfs_has_program(pid_t pid);

/* The process's root directory, as O_PATH, or -1. */
int procfs_open_root(pid_t pid);

/* Opens for reading the file that is mapped, even if it was deleted or replaced, or returns -1.
 * Paths resolve only inside `root_fd`, and nothing but a regular file is ever opened. */
int procfs_open_mapping(pid_t pid, int root_fd, const Mapping *mapping);

/* A memfd with a copy of the vDSO, which is the same in every 64-bit process, or -1. */
int procfs_open_vdso(void);

/* The pid_t of each child of any of the process's threads. */
GArray *procfs_children(pid_t pid);
