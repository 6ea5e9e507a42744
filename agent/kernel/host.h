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

bool host_check_btf(GError **error);

/* The reason not to unwind by tables, with its fix, or NULL. */
char *host_why_no_tables(KernelVersion version, bool allow_freezing);
