/* What this kernel, and the agent's privileges on it, allow. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    unsigned major, minor, patch;
} KernelVersion;

/* From uname's release and version. Debian's release says 6.1.0 whatever the patch level, and has
 * the real one in the version. */
KernelVersion kernel_version_parse(const char *release, const char *version);
KernelVersion kernel_version_running(void);

/* Whether reading user memory from the timer can deadlock this kernel: its check on the copy takes
 * a lock that the interrupted code may hold. */
bool kernel_may_freeze(KernelVersion version);

/* The effective capabilities, as bits. */
uint64_t host_capabilities(void);

/* Fails if one that sampling needs is missing, and adds a line to `warnings` for each whose absence
 * only costs names. */
bool host_check_capabilities(uint64_t capabilities, GPtrArray *warnings, GError **error);

/* Fails on a kernel that is too old or has no BTF. */
bool host_check_kernel(KernelVersion version, GError **error);

/* Whether to unwind by tables; if not, `warnings` gets the reason. */
bool host_allows_tables(KernelVersion version, bool has_bpf_loop, bool allow_freezing,
                        GPtrArray *warnings);
