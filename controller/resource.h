/* What ProfilingPolicy and ProfileCapture have in common. */
#pragma once

#include <stdint.h>

#include "controller/state.h"
#include "lib/kube/target.h"

typedef struct {
    json_t *object;
    const char *namespace; /* these borrow from the object */
    const char *name;
    const json_t *status; /* NULL until one is written */
    json_int_t generation;

    LabelSelector *selector; /* NULL if it cannot be read, and then `problem` says why */
    char *problem;
    TargetSampling sampling; /* as asked, before the cap */
} Resource;

void resource_init(Resource *resource, json_t *object, unsigned default_frequency);
void resource_clear(Resource *resource);

/* Whether the selector and the containers fit the pod. */
bool resource_matches(const Resource *resource, const PodInfo *pod);

/* The sampling after the administrator's cap; the caller owns its lists. */
TargetSampling resource_sampling(const Resource *resource, const State *state);

/* "49 Hz", or "999 Hz (5000 Hz is above the administrator's cap)". */
char *resource_describe_rate(const Resource *resource, const State *state);

/* The duration at a path in `spec`. */
int64_t resource_duration(const json_t *spec, const char *path, int64_t fallback);

/* The condition of this type in a status, or NULL. */
const json_t *status_condition(const json_t *status, const char *type);

/* Adds a condition to a new status. Its lastTransitionTime is the old one unless it flipped. */
void resource_add_condition(const Resource *resource, json_t *status, const char *type, bool holds,
                            const char *reason, const char *message, int64_t now);

/* A time as Kubernetes writes it, in whole seconds. */
json_t *time_to_json(int64_t time);
