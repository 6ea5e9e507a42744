/* Draws samples at random from profiles of real programs. */
#pragma once

#include "lib/profile/profile.h"

/* One service's stacks. Any thread may draw. */
typedef struct {
    GArray *recorded; /* of Sample: one for each that was taken, so that a uniform draw is fair */
    GArray *novel;    /* of Sample: stacks that were not recorded, each drawn once */
    int novel_used;
} Recording;

/* Copies the profile into `table`. `suffix` goes on every function's name, so that services which
 * replay the same program share no stacks. A novel stack is a recorded one, with its leaf at
 * another line. */
Recording recording_make(const Profile *profile, StackTable *table, const char *suffix,
                         unsigned novel, unsigned novel_before);

/* Adds `count` samples worth `value`; `novel_share` of them are novel, while those last. */
void recording_draw(Recording *recording, GRand *random, unsigned count, double novel_share,
                    int64_t value, Profile *profile);
