/* The node itself as a target of the sampler: all that runs outside the kubelet's groups for pods.
 *
 * The root cgroup and each folder of units are targets, so a sample names its unit, however new
 * that is. The kubelet's groups are excluded: a pod is sampled only as a target of its own. */
#pragma once

#include "agent/targets/cgroups.h"
#include "agent/targets/node_units.h"

typedef struct NodeTarget NodeTarget;

/* The sampler and the tree must outlive it. It starts to sample after its first tick. */
NodeTarget *node_target_new(Sampler *sampler, CgroupTree *cgroups, unsigned frequency,
                            const Labels *labels);
void node_target_free(NodeTarget *node);

/* Appends the tick's profiles, and follows the cgroups. `unwanted` is the CPU time so far, in ns,
 * that was sampled in pods but is in no profile of theirs. */
void node_target_tick(NodeTarget *node, const Tick *tick, int64_t unwanted, GPtrArray *profiles);

/* Why the node is not being sampled, or not wholly; or NULL. */
const GError *node_target_error(const NodeTarget *node);
