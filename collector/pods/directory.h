/* Watches the cluster's pods, and finds the one that had a name or an address at some time. Any
 * thread may ask, but no network thread, as it may wait. */
#pragma once

#include "collector/pods/known_pod.h"

typedef struct PodDirectory PodDirectory;

/* `kubeconfig` is NULL for the usual ones, or the pod's account. */
PodDirectory *pod_directory_new(const char *kubeconfig, GError **error);
void pod_directory_free(PodDirectory *directory);

/* Fails while the first list is on its way. If that cannot be had, it succeeds and sets `stale`, as
 * it does once the watch has been broken for long. No pod is then found by its address. */
bool pod_directory_ready(PodDirectory *directory, bool *stale, GError **error);

typedef struct {
    const char *key;    /* "namespace/name", or a normalized address */
    const char *uid;    /* may be NULL */
    int64_t from, to;   /* the pod must have run at some time in between */
    int64_t wait_until; /* by time_monotonic, for a pod that the watch has yet to tell of */
} PodQuestion;

/* NULL if there is none. A key that was waited for in vain is not waited for again. */
KnownPod *pod_directory_find(PodDirectory *directory, PodQuestion question);
