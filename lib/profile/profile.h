/* A profile: what every format reads into, every query answers with and every view is made from. */
#pragma once

#include "lib/base/time.h"
#include "lib/profile/labels.h"
#include "lib/profile/stack_table.h"
#include "lib/profile/types.h"

/* The unit of storage and acknowledgement: windows start at multiples of this. */
#define WINDOW_SECONDS 10
#define WINDOW_NS (WINDOW_SECONDS * NS_PER_SECOND)

typedef struct {
    StackId stack;
    LabelSetId labels;
    int64_t value;
} Sample;

typedef struct {
    Labels *labels;
    ProfileType type;    /* the strings are the profile's: change it with profile_set_type */
    int64_t from, to;    /* the time covered, [from, to); 0 where unknown */
    int64_t pod_time;    /* how long its pods ran, added up over them; 0 where unknown */
    int64_t covered;     /* how much of [from, to) a snapshot is the average of; 0 for all of it */
    StackTable *table;   /* may be shared with other profiles */
    GArray *samples;     /* of Sample, in any order; a stack may repeat */
    GPtrArray *warnings; /* of char *: what the reader of this profile should be told */

    bool undated; /* a push that stated no time, and has that of its arrival */
} Profile;

/* Takes a reference to `table`, or makes a new one for NULL. */
Profile *profile_new(ProfileType type, StackTable *table);

/* The same labels, type, times and warnings, on `table` as above, with no samples. */
Profile *profile_new_like(const Profile *profile, StackTable *table);

void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/* An array that frees its profiles: a file holds one for each type. */
GPtrArray *profile_array_new(void);

void profile_set_type(Profile *profile, ProfileType type);

/* Adds a warning, unless the profile has the same one. */
void profile_warn(Profile *profile, const char *format, ...) G_GNUC_PRINTF(2, 3);

static inline void profile_add(Profile *profile, StackId stack, LabelSetId labels, int64_t value)
{
    Sample sample = {stack, labels, value};
    g_array_append_val(profile->samples, sample);
}

static inline Sample *profile_samples(const Profile *profile)
{
    return (Sample *)profile->samples->data;
}

/* Makes every sum of the samples fit in an int64, by moving to a coarser unit (nanoseconds to
 * microseconds, bytes to kilobytes) with a warning, if it has to. Whoever fills a profile from
 * outside data calls this before anything adds its samples up. */
void profile_fit(Profile *profile);

int64_t profile_total(const Profile *profile);

/* How many pods held a snapshot, on average; 0 where unknown. */
double profile_average_pods(const Profile *profile);

/* Sorts the samples by (labels, stack), adds up equal ones and drops those worth 0. */
void profile_compact(Profile *profile);

/* Adds the samples, times and warnings of `other`, which has the same type. */
void profile_merge(Profile *profile, const Profile *other);
