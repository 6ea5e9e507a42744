/* Joins the watchers, the planner and the write queue: a change in the cluster queues the objects
 * that it may affect. A standby keeps its copy of the cluster too, and writes nothing. */
#pragma once

#include "controller/state.h"
#include "lib/kube/client.h"

typedef struct Controller Controller;

/* `client` and what `settings` points to must outlive the controller. */
Controller *controller_new(KubeClient *client, const Settings *settings,
                           unsigned writes_per_second);
void controller_free(Controller *controller);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Controller, controller_free)

/* Runs the default main context until SIGINT or SIGTERM. Fails if at the start the API server
 * refuses what the controller needs; any later failure is retried. */
bool controller_run(Controller *controller, GError **error);

/* The callbacks of Probes, for any thread. */
bool controller_is_ready(void *data, GError **error);
void controller_write_metrics(void *data, GString *out);
