/* The jobs that the chart runs around an upgrade and an uninstall. */
#pragma once

#include "lib/kube/client.h"

/* Applies the CustomResourceDefinition in a YAML file, server-side. Helm never updates one. */
bool hook_apply_crd(KubeClient *client, const char *file, GError **error);

/* Waits until no controller runs in Kiln's namespace, then removes the marks from every pod. */
bool hook_unmark(KubeClient *client, const char *namespace, unsigned writes_per_second,
                 GError **error);
