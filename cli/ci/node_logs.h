/* Node's perf-map flag also makes each process leave an isolate-*-v8.log in its working directory,
 * and NODE_OPTIONS allows no flag that would stop it. This keeps them out of the checkout. */
#pragma once

#include <glib.h>

/* The names of those in the working directory, as a set. */
GHashTable *node_logs_list(void);

/* Removes those that are not in `before`, unless they hold a profile, as from node --prof. */
void node_logs_remove_new(GHashTable *before);
