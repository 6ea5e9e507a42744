/* Whether the agent works on a cluster's nodes, found by running its probe on one of each kind. */
#pragma once

#include "cli/diagnose/checklist.h"
#include "lib/kube/client.h"

typedef struct {
    const char *namespace;  /* where Kiln is, or would be */
    bool installed;         /* whether it is there */
    unsigned minor_version; /* of Kubernetes 1 */
    const json_t *template; /* the agent's pods to try; NULL for the installed, else the chart's */
    const char *image;      /* in place of theirs, or NULL */
    int64_t timeout;        /* in ns */
} NodesQuestion;

void nodes_check(Checklist *list, KubeClient *kube, const NodesQuestion *question);
