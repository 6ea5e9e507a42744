/* What to scrape from a pod, worked out from the Pod object alone. An endpoint never changes, and
 * threads share it by reference. */
#pragma once

#include "lib/kube/target.h"

/* A CPU profile takes its whole interval to fetch, so it is an endpoint of its own. */
typedef struct {
    char *key; /* the same for as long as the pod and the port are */
    char *uid; /* the pod's */
    Labels *labels;
    char *url; /* "http://10.0.0.5:6060/debug/pprof" */
    unsigned port;
    char **profiles; /* only "cpu", or any of the others */
    int64_t interval;
    int64_t started; /* when the container last started; 0 if unknown */
} Endpoint;

/* Of Endpoint. NULL for a pod that is not running, has no address of its own, or names none. */
GPtrArray *endpoints_of_pod(const json_t *pod);

Endpoint *endpoint_ref(Endpoint *endpoint);
void endpoint_unref(Endpoint *endpoint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Endpoint, endpoint_unref)

bool endpoint_wants(const Endpoint *endpoint, const char *profile);

/* The first time after `time` at which to scrape. Each endpoint has its own fixed place in its
 * interval, which spreads them out. */
int64_t endpoint_next_time(const Endpoint *endpoint, int64_t time);
