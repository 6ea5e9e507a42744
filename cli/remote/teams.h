/* Finds the accounts of the chart's `access.teams` that the user may act as. */
#pragma once

#include "lib/kube/client.h"

typedef struct {
    KubeClient *kube;
    const Cancel *cancel;
    unsigned timeout_ms;
    const char *kiln_namespace;
    const char *namespace; /* the one that the command is about */
} TeamSearch;

/* Of "NAMESPACE/NAME", best first: those of the user's teams that have the namespace, those that
 * are in it, and those of the user's other teams. What the cluster will not tell is left out, and
 * the user may still be refused one. */
GPtrArray *teams_find_accounts(const TeamSearch *search);
