/* One pod as a target of the sampler: keeps the sampler at the pod's present cgroup and rate. */
#pragma once

#include "agent/targets/attribution.h"
#include "agent/targets/cgroups.h"

typedef enum {
    TARGET_SAMPLING,
    TARGET_WAITING,  /* for its cgroup to appear */
    TARGET_IDLE,     /* nothing asks for samples now */
    TARGET_FINISHED, /* the pod has ended */
    TARGET_FAILED,   /* the sampler refused it */
    TARGET_RETIRED,  /* no longer a target; kept for its late samples */
    TARGET_STATE_COUNT,
} TargetState;

typedef struct {
    Pod *pod;
    Attribution *attribution;
    TargetState state;
    bool has_samples;
    int64_t time_in_state; /* in ns */

    Cgroup *cgroup; /* these four are set while sampling */
    TargetId id;
    unsigned frequency;
    bool waits;
    char *failure; /* the sampler's last refusal, while it holds */
} Target;

/* Takes the pod. The target starts to sample at its first target_reconcile. */
Target *target_new(Pod *pod);
void target_free(Target *target);

/* Starts, stops or changes the sampling for this Unix second. True if anything changed. */
bool target_reconcile(Target *target, Sampler *sampler, const CgroupTree *cgroups, int64_t second);

/* Appends the tick's profiles. True if they hold the target's first samples. */
bool target_end_tick(Target *target, const Tick *tick, GPtrArray *profiles);

void target_retire(Target *target, Sampler *sampler);

const char *target_state_name(TargetState state);

/* Its entry in the agent's status. */
json_t *target_status(const Target *target, const Sampler *sampler, int64_t second);
