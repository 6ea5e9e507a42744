#include "lib/formats/declared_type.h"

#include <math.h>

#include "lib/base/error.h"
#include "lib/formats/span.h"
#include "lib/formats/unit_names.h"
#include "lib/profile/units.h"

static bool convert(Profile *profile, ProfileType type, double factor, GError **error)
{
    Sample *samples = profile_samples(profile);
    for (unsigned i = 0; factor != 1 && i < profile->samples->len; i++) {
        long double value = (long double)samples[i].value * factor;
        if (!(fabsl(value) < 9e18L))
            return fail_with(error, KILN_ERROR_LIMIT, "its counts are too large to hold in %s",
                             type.unit);
        samples[i].value = llroundl(value);
    }
    profile_set_type(profile, type);
    profile_fit(profile);
    return true;
}

/* "10ms" is 1e7 of "nanoseconds". NULL unless it ends in a unit of time, size or count. */
static const char *parse_worth(const char *text, double *worth)
{
    Span amount = {text, text + strspn(text, G_CSET_DIGITS ".")};
    const char *base = unit_base(unit_usual_name(amount.end), worth);
    double times = 1;
    if (span_length(amount) && (!span_to_real(amount, &times) || times <= 0))
        return NULL;
    *worth *= times;
    return g_strv_contains((const char *[]){"nanoseconds", "bytes", "count", NULL}, base) ? base
                                                                                          : NULL;
}

/* `base` is NULL if the user gave no unit. */
static bool declare(Profile *profile, const char *name, const char *base, double worth,
                    GError **error)
{
    const KnownType *known = known_type(name);
    ProfileType type = known ? known->type : type_for_name(name);
    double own_factor;
    const char *own_base = unit_base(profile->type.unit, &own_factor);
    bool is_count = g_str_equal(own_base, "count");
    if (!known && !base)
        return fail_with(error, KILN_ERROR_NOT_FOUND,
                         "there is no type \"%s\"; the file has: %s. To say what it counts, give "
                         "one of Kiln's types, or add a unit, as in %s:count",
                         name, profile->type.name, name);
    if (is_count && !base && g_str_equal(type.unit, "nanoseconds"))
        return fail_with(error, KILN_ERROR_NOT_FOUND,
                         "there is no type \"%s\"; the file has: %s. To read them as time, give "
                         "%s:10ms for samples taken every 10 ms, or %s:ns for nanoseconds",
                         name, profile->type.name, name, name);

    if (!is_count)
        base = own_base;
    if (known && base && !g_str_equal(base, type.unit))
        return fail_with(error, KILN_ERROR_USAGE, "the type %s is measured in %s, not %s", name,
                         type.unit, base);
    type.unit = base ? base : type.unit;
    if (is_count && (worth != 1 || !g_str_equal(type.unit, "count")))
        return convert(profile, type, own_factor * worth, error);
    type.unit = profile->type.unit;
    profile_set_type(profile, type);
    return true;
}

static Profile *pick(ProfileFile *file, const char *type, GError **error)
{
    Profile *profile = profile_file_pick(file, type, NULL);
    if (profile)
        return profile;

    double worth = 1;
    const char *colon = strrchr(type, ':');
    const char *base = colon && colon > type && colon[1] ? parse_worth(colon + 1, &worth) : NULL;
    g_autofree char *name = base ? g_strndup(type, colon - type) : g_strdup(type);
    if (!file->is_untyped)
        return profile_file_pick(file, name, error);
    profile = file->profiles->pdata[0];
    if (!declare(profile, name, base, base ? worth : 1, error))
        return NULL;
    file->is_untyped = false;
    return profile;
}

Profile *declared_type_pick(ProfileFile *file, const char *type, GError **error)
{
    Profile *profile = pick(file, type, error);
    if (profile)
        g_ptr_array_find(file->profiles, profile, &file->default_index);
    return profile;
}
