/* Sorts a pod's samples into profiles, one for each container, type and capture. A container runs
 * before the kubelet reports its id, so samples from an id that the status lacks are held until it
 * appears. No I/O. */
#pragma once

#include "agent/sampler/ticker.h"
#include "agent/targets/pod.h"

/* Past either bound, samples go to the pod with no container: the pod's sandbox never gets a name.
 */
#define HOLD_SECONDS 10
#define MAX_HELD_SAMPLES 65536

typedef struct Attribution Attribution;

/* The pod must outlive it. */
Attribution *attribution_new(Pod *pod);
void attribution_free(Attribution *attribution);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Attribution, attribution_free)

/* Takes one of the tick's samples. */
void attribution_add(Attribution *attribution, const Tick *tick, const TargetSample *sample);

/* Appends the tick's profiles to `profiles`. If the pod was being sampled, each wanted container
 * that runs gets one, even with no samples. The pod must not change between a tick's first add and
 * this. */
void attribution_end_tick(Attribution *attribution, const Tick *tick, bool sampling,
                          GPtrArray *profiles);

/* How many samples have gone into profiles. */
uint64_t attribution_sample_count(const Attribution *attribution);

/* What their stacks show; see gap_tally_to_json. */
json_t *attribution_frames(const Attribution *attribution);

/* The CPU time, in ns, that has gone into no `cpu` profile since this was last asked. */
int64_t attribution_take_unwanted_cpu(Attribution *attribution);
