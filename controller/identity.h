/* What a pod is part of: its workload and its service. */
#pragma once

#include "controller/state.h"
#include "lib/kube/target.h"

/* Sets service, services, workload, workload_kind, job, revision, zone and cluster. */
void identity_resolve(const State *state, const PodInfo *pod, PodTarget *target);

/* Whether the pod is, is owned by, or is selected by the object of this Kind and name in its
 * namespace. */
bool identity_belongs_to(const State *state, const PodInfo *pod, const char *kind,
                         const char *name);
