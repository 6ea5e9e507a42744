#include "lib/formats/runtime_types.h"

#include <math.h>

#include "lib/profile/units.h"

const ProfileType *runtime_type_named(const char *name)
{
    const KnownType *known = known_type(name);
    return known ? &known->type : NULL;
}

void runtime_type_convert(Profile *profile, ProfileType type, double factor)
{
    Sample *samples = profile_samples(profile);
    for (unsigned i = 0; factor != 1 && i < profile->samples->len; i++) {
        double value = (double)samples[i].value * factor;
        samples[i].value = llround(CLAMP(value, -0x1p62, 0x1p62));
    }
    profile_set_type(profile, type);
    profile_fit(profile);
}

static char *full_name(const char *name, const char *family)
{
    bool is_lock = g_strcmp0(family, "mutex") == 0 || g_strcmp0(family, "block") == 0;
    if (is_lock && (g_str_equal(name, "contentions") || g_str_equal(name, "delay")))
        return g_strconcat(family, "_", name, NULL);
    /* Node's heap profile. */
    if (g_str_equal(name, "objects") || g_str_equal(name, "space"))
        return g_strconcat("inuse_", name, NULL);
    return g_strdup(name);
}

static void rename_profile(Profile *profile, const char *family)
{
    g_autofree char *name = full_name(profile->type.name, family);
    const ProfileType *known = runtime_type_named(name);
    double factor;
    const char *unit = unit_base(profile->type.unit, &factor);
    if (known && g_str_equal(unit, known->unit))
        runtime_type_convert(profile, *known, factor);
}

static bool counts_samples(const Profile *profile)
{
    const char *const names[] = {"samples", "sample", "wall_samples", "cpu", "wall", NULL};
    const char *const units[] = {"count", "samples", NULL};
    return g_strv_contains(names, profile->type.name) && g_strv_contains(units, profile->type.unit);
}

void runtime_types_apply(ProfileFile *file, const char *family, int64_t period)
{
    bool timed = false;
    for (unsigned i = 0; i < file->profiles->len; i++) {
        Profile *profile = file->profiles->pdata[i];
        rename_profile(profile, family);
        timed |=
            g_str_equal(profile->type.unit, "nanoseconds") &&
            (g_str_equal(profile->type.name, "cpu") || g_str_equal(profile->type.name, "wall"));
    }
    file->default_index = 0;
    for (unsigned i = file->profiles->len; i-- > 0;) {
        Profile *profile = file->profiles->pdata[i];
        if (!counts_samples(profile))
            continue;
        bool wall = g_strcmp0(family, "wall") == 0 || g_str_has_prefix(profile->type.name, "wall");
        if (timed)
            g_ptr_array_remove_index(file->profiles, i);
        else if (period > 0)
            runtime_type_convert(profile, *runtime_type_named(wall ? "wall" : "cpu"),
                                 (double)period);
    }
}
