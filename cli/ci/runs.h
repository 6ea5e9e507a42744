/* What `ci run` and `ci compare` both do with runs. A run is one Profile for each type. */
#pragma once

#include "cli/frame/args.h"
#include "lib/profile/profile.h"

/* The labels of an uploaded run. */
#define LABEL_BRANCH "branch"
#define LABEL_COMMIT "commit"
#define LABEL_COMMIT_TIME "commit_time"
#define LABEL_OUTCOME "outcome"
#define OUTCOME_FAILED "failed"

/* The borrowed profile of this type among `profiles`, or NULL. */
Profile *profiles_find(const GPtrArray *profiles, const char *type);

/* Moves profiles of one type to the finest of their units. It fails if those do not convert. */
bool profiles_share_unit(const GPtrArray *profiles, GError **error);

/* The sum of one or more profiles of one unit, times `factor`, on a table of its own. */
Profile *profiles_sum(const GPtrArray *profiles, double factor);

/* "cpu differs greatly between runs: ...", or NULL if the totals are alike. */
char *profiles_describe_spread(const GPtrArray *profiles);

/* Compiles --process. `*pattern` stays NULL without the flag. */
bool process_pattern_from_args(const Args *args, GRegex **pattern, GError **error);

/* One profile for each value of the sample label `process`, which is its label too; the heaviest
 * first. They share the table of `profile`. Samples without the label are under "". */
GPtrArray *processes_split(const Profile *profile);

/* Drops the samples of other processes. Samples that name no process stay. If all would go, it
 * drops none and fails, listing the processes. */
bool processes_keep(Profile *profile, const GRegex *pattern, GError **error);
