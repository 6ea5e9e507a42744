/* What the collector keeps of a Pod, to label what it pushes. It never changes, and threads share
 * it by reference. */
#pragma once

#include "lib/profile/labels.h"

typedef struct {
    char *key; /* "namespace/name" */
    char *uid;
    char **addresses; /* its own, as address_normalize gives them; none on the host's network */
    int64_t started;  /* 0 if unknown */
    bool ended;       /* its containers have, so its addresses may be another's */
    char *labels;     /* for known_pod_labels */
} KnownPod;

KnownPod *known_pod_new(const json_t *pod);
KnownPod *known_pod_ref(KnownPod *pod);
void known_pod_unref(KnownPod *pod);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KnownPod, known_pod_unref)

/* The labels that the agent gives that container. For "", they are those of the container that must
 * be the one with an SDK, or else only the pod's. */
Labels *known_pod_labels(const KnownPod *pod, const char *container);

/* The one spelling of an IP address, with IPv4 in IPv6 as IPv4; NULL if it is none. Free it. */
char *address_normalize(const char *text);
