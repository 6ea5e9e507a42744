/* Counts how many of some CPU samples have application frames, and why the others have none. */
#pragma once

#include "agent/sampler/sample.h"
#include "lib/base/json.h"

#define TALLIED_GAPS 16
#define REPORTED_GAPS 3 /* a node's status has them for each pod, and a limit on its size */

typedef struct {
    GapReason reason;
    uint64_t samples;
    char subject[64]; /* its end, if it is longer */
} TalliedGap;

/* Starts as zeros. */
typedef struct {
    uint64_t samples, application, whole;
    TalliedGap gaps[TALLIED_GAPS];
} GapTally;

/* A sample of another type is left out. */
void gap_tally_add(GapTally *tally, const StackTable *table, const TargetSample *sample);

/* A new object: {"samples", "application", "whole", "gaps": [{"reason", "subject", "samples"}]},
 * with the largest gaps first. NULL with no samples. */
json_t *gap_tally_to_json(const GapTally *tally);
