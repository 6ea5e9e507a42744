/* The pprof endpoints of a pod, from its own annotations and from its policy. */
#pragma once

#include "controller/objects.h"

/* The annotation's `scrape` array. `endpoints` is the policy's spec.scrape, or NULL. If the pod's
 * kiln.dev/scrape-* annotations are wrong, they are left out and `error` says why. */
json_t *scrapes_for_pod(const PodInfo *pod, const json_t *endpoints, GError **error);
