/* A one-way switch that interrupts blocking work in other threads. Every function but
 * cancel_trigger takes NULL for "never cancelled". */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Cancel Cancel;

Cancel *cancel_new(void);
void cancel_free(Cancel *cancel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cancel, cancel_free)

/* Safe from any thread, and from a signal handler. */
void cancel_trigger(Cancel *cancel);

bool cancel_is_triggered(const Cancel *cancel);

/* Waits; false if cancelled before or meanwhile. */
bool cancel_sleep(const Cancel *cancel, unsigned milliseconds);

/* A descriptor to poll, never to read: it is readable once cancelled. -1 for NULL. */
int cancel_fd(const Cancel *cancel);
