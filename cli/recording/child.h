/* The user's command, held before its first instruction so that sampling can start first. It has
 * the plugin's user, environment, terminal and standard streams. */
#pragma once

#include <glib.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct Child Child;

/* What a command takes over from whoever called the plugin. */
typedef struct {
    char **environment;
    sigset_t ignored;
} Inheritance;

/* Call this before the plugin changes how it treats any signal. */
Inheritance inheritance_capture(void);
void inheritance_clear(Inheritance *inheritance);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inheritance, inheritance_clear)

/* `words` ends with NULL. */
Child *child_prepare(char *const *words, const Inheritance *inheritance, GError **error);

/* A child that was never run ends without running the command. */
void child_free(Child *child);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Child, child_free)

pid_t child_pid(const Child *child);

/* Lets it run to its end, passing on the signals that are sent to the plugin meanwhile. `*status`
 * is its exit status, or 128 plus the signal that ended it. False if it could not be started. */
bool child_run(Child *child, int *status, GError **error);

/* Whether the plugin was asked to end while the child ran, whatever the child made of that. */
bool child_was_interrupted(const Child *child);
