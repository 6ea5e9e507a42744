/* Creates a ProfileCapture and sees it through, showing progress on standard error. */
#pragma once

#include "lib/kube/client.h"

/* The capture's status, once it has completed. Any other end is an error with the cause, and so is
 * `interrupted`, which cancels the capture. */
json_t *capture_run(KubeClient *kube, const char *namespace, const json_t *spec,
                    const Cancel *interrupted, GError **error);
