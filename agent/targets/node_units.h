/* Sorts the samples of what runs outside pods into profiles, one for each unit. No I/O. */
#pragma once

#include "agent/sampler/ticker.h"
#include "lib/profile/labels.h"

/* Further units share the name "[other]". */
#define MAX_NODE_UNITS 256

typedef struct NodeUnits NodeUnits;

/* Every profile gets `labels`, which are copied. */
NodeUnits *node_units_new(const Labels *labels);
void node_units_free(NodeUnits *units);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NodeUnits, node_units_free)

/* Takes one of the tick's samples. Its target is the cgroup `folder`: "" for the root, else the
 * last part of its path. */
void node_units_add(NodeUnits *units, const Tick *tick, const char *folder,
                    const TargetSample *sample);

/* Appends the tick's profiles: one for each unit that has ever had a sample. `unprofiled` is the
 * CPU time of pods that is in no profile of theirs, in ns. */
void node_units_end_tick(NodeUnits *units, const Tick *tick, int64_t unprofiled,
                         GPtrArray *profiles);
