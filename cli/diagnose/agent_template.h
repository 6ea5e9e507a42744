/* The pod template of the agent's DaemonSet: which nodes it is for, and a pod that runs its probe
 * with the same rights. No I/O. */
#pragma once

#include <stdbool.h>

#include "lib/base/json.h"

#define AGENT_NAME "kiln-agent"
#define AGENT_CONTAINER "agent"

/* The template among YAML documents, such as `helm template` prints. */
json_t *agent_template_from_manifests(const char *text, GError **error);

/* The chart's, with its default values, for Kubernetes 1.`minor`. */
json_t *agent_template_of_chart(unsigned minor);

/* The container, borrowed; or NULL. */
json_t *agent_template_container(const json_t *template);

/* Whether the DaemonSet would have a pod on the node. */
bool agent_template_fits(const json_t *template, const json_t *node);

/* A pod for the node. It needs nothing else that the chart makes, except the account, if it is to
 * keep that. It ends after `seconds` at the latest. */
json_t *agent_template_probe_pod(const json_t *template, const char *node, bool keep_account,
                                 unsigned seconds);
