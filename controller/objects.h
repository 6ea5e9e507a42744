/* What the controller keeps of Kubernetes' own objects. Each *_from_json is a watcher's trim hook.
 * Labels are those of kube_labels_from_json; a string that is absent is NULL. */
#pragma once

#include "lib/kube/label_selector.h"

#define SCRAPE_ANNOTATION_PREFIX "kiln.dev/scrape-"

/* The owner that controls an object. */
typedef struct {
    char *kind;
    char *name;
    char *uid;
} OwnerRef;

typedef struct {
    char *name;
    unsigned number;
    const char *container;
} PodPort;

typedef struct {
    char *namespace;
    char *name;
    char *uid;
    char *node;
    char **labels;      /* without Kiln's mark, so that selecting on it cannot loop */
    char **annotations; /* only kiln.dev/..., the mark too */
    char *target_label;
    OwnerRef owner;
    char **containers; /* ordinary ones first */
    PodPort *ports;
    unsigned port_count;
    bool host_network;
    bool running;
    bool ready;
    bool terminating;
    bool finished;
} PodInfo;

void *pod_info_from_json(json_t *object);
void pod_info_free(void *item);

bool pod_opts_out(const PodInfo *pod);

/* Whether the pod has one of these containers; true for an empty list. */
bool pod_has_any_container(const PodInfo *pod, char *const *names);

/* The value of Kiln's annotation, or NULL. */
const char *pod_target_annotation(const PodInfo *pod);

typedef struct {
    char *namespace;
    char *name;
    LabelSelector *selector;
} ServiceInfo;

/* NULL for a Service that selects no pods. */
void *service_info_from_json(json_t *object);
void service_info_free(void *item);

/* A ReplicaSet or a Job. */
typedef struct {
    char *uid;
    char *revision;
    OwnerRef owner;
} OwnerInfo;

void *owner_info_from_json(json_t *object);
void owner_info_free(void *item);

/* Items to g_free: a node's zone (NULL for none), and a namespace's labels. */
void *node_zone_from_json(json_t *object);
void *namespace_labels_from_json(json_t *object);

/* The strings of a JSON array, ended by NULL. */
char **strings_from_json(const json_t *array);
