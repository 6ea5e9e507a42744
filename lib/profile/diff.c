#include "lib/profile/diff.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/error.h"
#include "lib/profile/units.h"

static const char *const NAMES[] = {
    [NORMALIZE_POD] = "pod", [NORMALIZE_TOTAL] = "total", [NORMALIZE_SHARE] = "share"};

bool normalize_parse(const char *text, Normalize *normalize, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++) {
        if (g_str_equal(text, NAMES[i])) {
            *normalize = i;
            return true;
        }
    }
    return fail_with(error, KILN_ERROR_USAGE, "cannot normalize by \"%s\": use pod, total or share",
                     text);
}

const char *normalize_name(Normalize normalize)
{
    return NAMES[normalize];
}

/* What one pod used, for each of the profile's values, or 0 where that is unknown. A snapshot is an
 * average over time already, so it is divided by the average number of pods. */
static double pod_scale(const Profile *profile)
{
    double pods = profile->type.kind == TYPE_SNAPSHOT ? profile_average_pods(profile) : 1;
    return profile->pod_time > 0 && pods > 0
               ? type_rate(profile->type, 1, (double)profile->pod_time) / pods
               : 0;
}

static double scale_of(const Profile *profile, Normalize normalize)
{
    double factor, total = fabs((double)profile_total(profile));
    unit_base(profile->type.unit, &factor);
    if (normalize == NORMALIZE_SHARE)
        return total > 0 ? 1 / total : 0;
    return normalize == NORMALIZE_POD ? pod_scale(profile) : factor;
}

static char *unit_of(const Profile *profile, Normalize normalize)
{
    double factor;
    const char *base = unit_base(profile->type.unit, &factor);
    if (normalize == NORMALIZE_SHARE)
        return g_strdup("share");
    return normalize == NORMALIZE_TOTAL ? g_strdup(base) : type_rate_unit(profile->type);
}

static int by_change(const void *a, const void *b)
{
    const DiffRow *left = a, *right = b;
    double order = fabs(right->self - right->base_self) - fabs(left->self - left->base_self);
    if (order == 0)
        order = fabs(right->total - right->base_total) - fabs(left->total - left->base_total);
    return order == 0 ? site_compare(left->site, right->site) : order < 0 ? -1 : 1;
}

static void fill_rows(Diff *diff, Granularity by)
{
    diff->owner = top_compare(diff->base, diff->profile, by);
    diff->count = diff->owner->count;
    diff->rows = g_new(DiffRow, diff->count + 1);
    for (uint32_t i = 0; i < diff->count; i++) {
        const TopRow *row = &diff->owner->rows[i];
        diff->rows[i] = (DiffRow){row->site, row->base_self * diff->base_scale,
                                  row->base_total * diff->base_scale, row->self * diff->scale,
                                  row->total * diff->scale};
    }
    qsort(diff->rows, diff->count, sizeof *diff->rows, by_change);
}

static void add_warnings(Diff *diff, const char *side, const Profile *profile)
{
    for (unsigned i = 0; i < profile->warnings->len; i++)
        g_ptr_array_add(diff->warnings,
                        g_strdup_printf("%s: %s", side, (const char *)profile->warnings->pdata[i]));
}

/* An empty side is zero for each pod, however many there were. */
static bool can_divide_by_pod(const Profile *profile)
{
    return pod_scale(profile) > 0 || profile->samples->len == 0;
}

Diff *diff_new(const Profile *base, const Profile *profile, Normalize normalize, Granularity by,
               GError **error)
{
    double factor;
    if (normalize != NORMALIZE_SHARE &&
        !g_str_equal(unit_base(base->type.unit, &factor), unit_base(profile->type.unit, &factor))) {
        fail_with(error, KILN_ERROR_USAGE,
                  "cannot compare %s in %s with %s in %s: pick one type, or normalize by share",
                  base->type.name, base->type.unit, profile->type.name, profile->type.unit);
        return NULL;
    }

    Diff *diff = g_new(Diff, 1);
    *diff = (Diff){base, profile, normalize, .warnings = g_ptr_array_new_with_free_func(g_free)};
    add_warnings(diff, "base", base);
    add_warnings(diff, "new", profile);
    if (normalize == NORMALIZE_POD && !(can_divide_by_pod(base) && can_divide_by_pod(profile))) {
        diff->normalize = NORMALIZE_TOTAL;
        g_ptr_array_add(diff->warnings,
                        g_strdup("comparing totals, as a side does not say how long it ran"));
    }

    diff->unit = unit_of(profile, diff->normalize);
    diff->base_scale = scale_of(base, diff->normalize);
    diff->scale = scale_of(profile, diff->normalize);
    diff->base_total = profile_total(base) * diff->base_scale;
    diff->total = profile_total(profile) * diff->scale;
    fill_rows(diff, by);
    return diff;
}

void diff_free(Diff *diff)
{
    top_free(diff->owner);
    g_ptr_array_unref(diff->warnings);
    g_free(diff->rows);
    g_free(diff->unit);
    g_free(diff);
}
