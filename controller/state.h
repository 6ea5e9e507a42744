/* All that the controller's decisions depend on. They are pure functions of this and the time. */
#pragma once

#include "controller/objects.h"

typedef struct {
    const char *namespace; /* Kiln's own */
    const char *cluster;   /* or NULL */
    unsigned max_frequency;
    bool no_label;               /* the label is neither set nor removed */
    const char *const *included; /* namespaces; NULL or empty for all */
    const char *const *excluded;
} Settings;

typedef enum {
    KIND_POD,         /* PodInfo */
    KIND_SERVICE,     /* ServiceInfo */
    KIND_REPLICA_SET, /* OwnerInfo */
    KIND_JOB,         /* OwnerInfo */
    KIND_NODE,        /* its zone */
    KIND_NAMESPACE,   /* its labels */
    KIND_POLICY,      /* Policy */
    KIND_CAPTURE,     /* Capture */
    KIND_COUNT,
} Kind;

typedef struct {
    Settings settings;
    GHashTable *objects[KIND_COUNT]; /* borrowed from the watchers, by "namespace/name" */
    GHashTable *services_by_namespace;
} State;

/* The caller then fills in `objects`. */
void state_init(State *state, const Settings *settings);
void state_clear(State *state);

/* To be told of every change to objects[KIND_SERVICE]. Either may be NULL. */
void state_index_service(State *state, const ServiceInfo *before, const ServiceInfo *after);

/* The ServiceInfos of a namespace, sorted by name. */
const GSList *state_services(const State *state, const char *namespace);

const void *state_get(const State *state, Kind kind, const char *namespace, const char *name);

/* Whether the administrator lets Kiln profile this namespace. */
bool state_allows_namespace(const State *state, const char *namespace);

/* Whether anything may profile the pod: its namespace is allowed, and it does not opt out. */
bool state_allows_pod(const State *state, const PodInfo *pod);

/* Visits the objects of a kind: for (Each each = state_each(...); each_next(&each, &pod);) */
typedef struct {
    GHashTableIter iterator;
    const char *key; /* of the current object */
} Each;

Each state_each(const State *state, Kind kind);
bool each_next(Each *each, void *item_pointer);
