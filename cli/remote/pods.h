/* Live pods, from the cluster: a workload's, and Kiln's own. Arrays and objects are the API's. */
#pragma once

#include "cli/remote/remote.h"
#include "cli/remote/resource.h"

/* All borrowed. */
typedef struct {
    KubeClient *kube;
    const ResourceKind *kind;
    const char *namespace, *name;
} LiveResource;

/* From the operands KIND/NAME, KIND NAME, or a pod's name alone, as kubectl logs takes them. */
bool live_resource_from_operands(const Args *args, Remote *remote, LiveResource *resource,
                                 GError **error);

/* The object itself. */
json_t *live_resource_get(const LiveResource *resource, GError **error);

/* The pods of a workload or a Service, or the one pod. */
json_t *pods_of(const LiveResource *resource, GError **error);

/* The pods of "agent", "controller" or "collector"; only those on `node`, unless that is NULL. */
json_t *pods_of_component(KubeClient *kube, const char *kiln_namespace, const char *component,
                          const char *node, GError **error);

/* Why a pod is not ready, in a few words; NULL if it is. */
char *pod_trouble(const json_t *pod);

bool pod_opts_out(const json_t *pod);
