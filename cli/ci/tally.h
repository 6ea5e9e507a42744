/* The runs of both sides on one tree of functions, in the base unit of their type. */
#pragma once

#include "cli/ci/evidence.h"
#include "lib/profile/profile.h"
#include "lib/profile/site_tree.h"

typedef struct {
    uint32_t node;
    double value;
} TallySample;

typedef struct {
    SideIndex side;
    GArray *samples; /* of TallySample */
} TallyRun;

typedef struct {
    SiteTree *tree;
    const Site *sites;
    const SiteNode *nodes;
    uint32_t site_count; /* site 0 is the root, and no function */
    TallyRun *runs;
    unsigned run_count;
    double quantum[2]; /* what one sample is worth on each side */
} Tally;

/* Each side is an array of Profile, one for each run. */
Tally *tally_new(const GPtrArray *base, const GPtrArray *runs);
void tally_free(Tally *tally);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tally, tally_free)

/* One run by site. The root's total is the whole. */
typedef struct {
    double self, total;
} TallyValue;

/* A new array. Given `leaves`, only samples whose own function is marked there count. */
TallyValue *tally_measure(const Tally *tally, const TallyRun *run, const bool *leaves);
