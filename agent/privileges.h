/* What the agent does with the capabilities that it needs only in order to start. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Raises the limits on descriptors and locked memory, as far as the process may. */
void privileges_raise_limits(void);

/* Gives up CAP_SYS_ADMIN, CAP_SYS_RESOURCE and CAP_SETPCAP for good. Call it before any thread
 * starts, so that it holds for all. Where perf events need CAP_SYS_ADMIN, a child keeps it.
 *
 * Unless `always` is set, CAP_SYS_ADMIN stays if it stands in for CAP_BPF, CAP_PERFMON or
 * CAP_CHECKPOINT_RESTORE. */
bool privileges_drop(bool always, GError **error);
