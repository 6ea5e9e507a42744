/* The runs of both sides on one tree of functions, in the base unit of their type. */
#pragma once

#include "lib/gate/evidence.h"
#include "lib/profile/profile.h"
#include "lib/profile/site_tree.h"

typedef struct {
    uint32_t node;
    double value;
} TrialSample;

typedef struct {
    SideIndex side;
    GArray *samples; /* of TrialSample */
} TrialRun;

typedef struct {
    SiteTree *tree;
    const Site *sites;
    const SiteNode *nodes;
    uint32_t site_count; /* site 0 is the root, and no function */
    TrialRun *runs;
    unsigned run_count;
    double quantum[2]; /* what one sample is worth on each side */
} Trial;

/* Each side is an array of Profile, one for each run. */
Trial *trial_new(const GPtrArray *base, const GPtrArray *runs);
void trial_free(Trial *trial);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trial, trial_free)

/* One run by site. The root's total is the whole. */
typedef struct {
    double self, total;
} TrialValue;

/* A new array. Given `leaves`, only samples whose own function is marked there count. */
TrialValue *trial_measure(const Trial *trial, const TrialRun *run, const bool *leaves);
