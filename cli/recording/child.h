/* The user's command, held before its first instruction so that sampling can start first. It has
 * the plugin's user, environment, terminal and standard streams. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct Child Child;

/* `words` ends with NULL. Call this before the plugin ignores any signal: the command would
 * inherit that. */
Child *child_prepare(char *const *words, GError **error);

/* A child that was never run ends without running the command. */
void child_free(Child *child);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Child, child_free)

pid_t child_pid(const Child *child);

/* Lets it run to its end, passing on the signals that are sent to the plugin meanwhile. `*status`
 * is its exit status, or 128 plus the signal that ended it. False if it could not be started. */
bool child_run(Child *child, int *status, GError **error);
