/* The first steps of `why`, which need only the cluster. */
#pragma once

#include "cli/diagnose/checklist.h"
#include "lib/kube/client.h"

/* Checks that the pod runs, that a policy selects it, and that the controller has marked it.
 * Returns whether all three hold. */
bool marks_check(Checklist *list, KubeClient *kube, const char *kiln_namespace, const json_t *pod);
