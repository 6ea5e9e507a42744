/* All the targets on a node. It follows the Pod objects that it is shown, and turns each tick into
 * the pods' profiles. It uses the default GMainContext, to look for a new pod's cgroup. */
#pragma once

#include "agent/sampler/ticker.h"
#include "agent/targets/cgroups.h"

typedef struct TargetSet TargetSet;

/* The sampler and the tree must outlive it. */
TargetSet *target_set_new(Sampler *sampler, CgroupTree *cgroups, unsigned max_frequency);
void target_set_free(TargetSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TargetSet, target_set_free)

/* One change to a marked pod. `before` is NULL for a new one, and `after` for one that is gone.
 */
void target_set_change(TargetSet *set, const json_t *before, json_t *after);

/* Returns the tick's profiles, and sets the rates for the second that follows. */
GPtrArray *target_set_tick(TargetSet *set, const Tick *tick);

/* The CPU time so far, in ns, that was sampled but that the pods' settings left out of `cpu`. */
int64_t target_set_unwanted_cpu(const TargetSet *set);

/* Whether the status has changed, other than in its counts, since this was last asked. */
bool target_set_take_changed(TargetSet *set);

/* False if no pod can be sampled: the kubelet's cgroups are missing, or every attempt fails. */
bool target_set_can_sample(const TargetSet *set, GError **error);

/* An array with an entry for each target. */
json_t *target_set_status(const TargetSet *set);
void target_set_write_metrics(const TargetSet *set, GString *out);
