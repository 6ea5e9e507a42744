/* Whether a cluster can run Kiln. These need nothing of Kiln's to be there, and change nothing.
 * `namespace` is where Kiln is, or would be. */
#pragma once

#include "cli/diagnose/checklist.h"
#include "lib/kube/client.h"

void preflight_admission(Checklist *list, KubeClient *kube, const char *namespace);
void preflight_cilium(Checklist *list, KubeClient *kube, const char *namespace);
void preflight_storage(Checklist *list, KubeClient *kube, const char *namespace);
void preflight_permissions(Checklist *list, KubeClient *kube, const char *namespace,
                           bool installed);
