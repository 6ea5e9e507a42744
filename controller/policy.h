/* ProfilingPolicy: which one applies to a pod, and what its status should say. */
#pragma once

#include "controller/resource.h"

typedef struct {
    Resource resource;
    LabelSelector *namespace_selector; /* NULL for its own namespace */
    json_int_t priority;
} Policy;

void *policy_from_json(json_t *object);
void policy_free(void *item);

/* The one policy that applies, or NULL. Of those that select the pod it is the first by: highest
 * priority; no namespaceSelector; most requirements in its selectors; name. */
const Policy *policy_for_pod(const State *state, const PodInfo *pod);

/* The whole status that the policy should have. */
json_t *policy_status(const State *state, const Policy *policy, int64_t now);
