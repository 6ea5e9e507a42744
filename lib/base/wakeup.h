/* A main-loop source that any thread can set off, with g_source_set_ready_time(source, 0). */
#pragma once

#include <glib.h>

/* Attached to `context`, or to the default one. Wake-ups before a call of `callback` merge. */
GSource *wakeup_source_new(GMainContext *context, GSourceFunc callback, void *data);
void wakeup_source_free(GSource *source);
