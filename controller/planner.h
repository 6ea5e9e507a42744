/* Turns the difference between an object and what it should be into one write, with its Event. */
#pragma once

#include <stdint.h>

#include "controller/state.h"
#include "controller/write_queue.h"

typedef struct Planner Planner;

Planner *planner_new(const State *state);
void planner_free(Planner *planner);

/* For a pod, a policy or a capture, which may be gone. False if nothing needs writing. */
bool planner_plan(Planner *planner, Kind kind, const char *key, int64_t now, Write *write);

/* Notices someone changing marks that were right, so that their correction gets an Event. */
void planner_observe_pod(Planner *planner, const char *key, const PodInfo *before,
                         const PodInfo *after);

guint64 planner_corrections(const Planner *planner);
