/* Runs `kiln-agent --probe` in pods, side by side, and removes all that it made. */
#pragma once

#include "lib/kube/client.h"

typedef struct {
    json_t *pod; /* to create */

    /* One of these is set afterwards. */
    json_t *answer; /* what the probe printed */
    GError *error;  /* why there is none; UNAVAILABLE for a pod that did not start, FAILED for one
                       that did, or the API's refusal */
} ProbeRun;

/* Takes an array of pointers to ProbeRun. If `namespace` does not exist, a temporary one stands in.
 * It gives up after `timeout` ns, or at Ctrl-C. */
void probe_pods_run(KubeClient *kube, const char *namespace, const GPtrArray *runs,
                    int64_t timeout);
