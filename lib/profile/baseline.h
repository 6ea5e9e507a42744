/* Turns a cumulative profile, which counts from the start of its process, into what is new since
 * an earlier one. A baseline keeps 16 bytes for each stack and no table. Sample labels are not told
 * apart, so both profiles should have been through profile_drop_sample_labels. */
#pragma once

#include "lib/profile/profile.h"

typedef struct Baseline Baseline;

/* Also compacts it. */
void profile_drop_sample_labels(Profile *profile);

Baseline *baseline_new(const Profile *profile);
void baseline_free(Baseline *baseline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Baseline, baseline_free)

/* Whether `profile` must come from a new process: most of the baseline's stacks have fallen, or
 * the total is under half. A few that fall are not enough, since runtimes scale their samples. */
bool baseline_was_reset(const Baseline *baseline, const Profile *profile);

/* Leaves in `profile` what each stack has gained. */
void baseline_subtract(const Baseline *baseline, Profile *profile);
