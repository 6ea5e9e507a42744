/* Compares two profiles of one type, ranked by how much each function's self value changed. */
#pragma once

#include "lib/profile/top.h"

typedef enum {
    NORMALIZE_POD,   /* divide each side by how long its pods ran */
    NORMALIZE_TOTAL, /* compare the totals as they are */
    NORMALIZE_SHARE, /* divide each side by its own total */
} Normalize;

/* Reads "pod", "total" or "share". */
bool normalize_parse(const char *text, Normalize *normalize, GError **error);
const char *normalize_name(Normalize normalize);

/* Normalized values, in the diff's unit. */
typedef struct {
    const Site *site;
    double base_self, base_total;
    double self, total;
} DiffRow;

typedef struct {
    const Profile *base, *profile;
    Normalize
        normalize; /* `total`, with a warning, if `pod` was asked but a side has no pod_time */

    /* What value_format takes: the profile's base unit, "share", or for sums by pod "cores" (time)
     * or "UNIT/s", each for one pod. */
    char *unit;
    double base_scale, scale; /* a side's raw value times this is its normalized value */
    double base_total, total;

    DiffRow *rows; /* by the size of the change in self, then in total */
    uint32_t count;
    GPtrArray *warnings; /* both sides', and the diff's own */
    Top *owner;
} Diff;

/* Borrows both profiles. It fails if their units cannot be compared. */
Diff *diff_new(const Profile *base, const Profile *profile, Normalize normalize, Granularity by,
               GError **error);
void diff_free(Diff *diff);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diff, diff_free)
