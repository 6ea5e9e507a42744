#include "cli/ci/runs.h"

#include <math.h>

#include "lib/base/error.h"
#include "lib/formats/runtime_types.h"
#include "lib/profile/units.h"

#define GREAT_SPREAD 2
#define MAX_LISTED_PROCESSES 20

Profile *profiles_find(const GPtrArray *profiles, const char *type)
{
    for (unsigned i = 0; i < profiles->len; i++)
        if (g_str_equal(((Profile *)profiles->pdata[i])->type.name, type))
            return profiles->pdata[i];
    return NULL;
}

bool profiles_share_unit(const GPtrArray *profiles, GError **error)
{
    const Profile *first = profiles->pdata[0];
    double factor, finest;
    const char *base = unit_base(first->type.unit, &finest), *unit = first->type.unit;
    for (unsigned i = 1; i < profiles->len; i++) {
        const Profile *profile = profiles->pdata[i];
        if (!g_str_equal(base, unit_base(profile->type.unit, &factor)))
            return fail_with(error, KILN_ERROR_INVALID,
                             "%s is in %s in one run, and in %s in another", first->type.name,
                             first->type.unit, profile->type.unit);
        unit = factor < finest ? profile->type.unit : unit;
        finest = MIN(factor, finest);
    }

    g_autofree char *shared = g_strdup(unit);
    for (unsigned i = 0; i < profiles->len; i++) {
        Profile *profile = profiles->pdata[i];
        unit_base(profile->type.unit, &factor);
        if (factor > finest && fabs((double)profile_total(profile)) * factor / finest > 0x1p62)
            return fail_with(error, KILN_ERROR_LIMIT, "a run is too large to hold in %s", shared);
        runtime_type_convert(profile, (ProfileType){profile->type.name, shared, profile->type.kind},
                             factor / finest);
    }
    return true;
}

Profile *profiles_sum(const GPtrArray *profiles, double factor)
{
    const Profile *first = profiles->pdata[0];
    Profile *sum = profile_new(first->type, NULL);
    for (unsigned i = 0; i < profiles->len; i++)
        profile_merge(sum, profiles->pdata[i]);
    profile_fit(sum);
    profile_compact(sum);
    runtime_type_convert(sum, sum->type, factor);
    return sum;
}

char *profiles_describe_spread(const GPtrArray *profiles)
{
    double least = G_MAXDOUBLE, most = 0;
    for (unsigned i = 0; i < profiles->len; i++) {
        double total = (double)profile_total(profiles->pdata[i]);
        least = MIN(least, total);
        most = MAX(most, total);
    }
    if (most <= GREAT_SPREAD * least)
        return NULL;
    const Profile *first = profiles->pdata[0];
    g_autofree char *from = value_format(least, first->type.unit);
    g_autofree char *to = value_format(most, first->type.unit);
    return g_strdup_printf("%s differs greatly between runs, from %s to %s: if some were cached, "
                           "turn that off (go test -count=1), or build before measuring",
                           first->type.name, from, to);
}

bool process_pattern_from_args(const Args *args, GRegex **pattern, GError **error)
{
    if (!args_given(args, "process"))
        return true;
    g_autofree char *text = g_utf8_make_valid(args_text(args, "process"), -1);
    g_autoptr(GError) cause = NULL;
    *pattern = g_regex_new(text, 0, 0, &cause);
    return *pattern || fail_with(error, KILN_ERROR_USAGE, "--process: %s", cause->message);
}

static int heaviest_first(const void *a, const void *b)
{
    const Profile *left = *(Profile *const *)a, *right = *(Profile *const *)b;
    int64_t left_total = profile_total(left), right_total = profile_total(right);
    return (left_total < right_total) - (left_total > right_total);
}

GPtrArray *processes_split(const Profile *profile)
{
    GPtrArray *parts = profile_array_new();
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < profile->samples->len; i++) {
        Sample sample = profile_samples(profile)[i];
        const char *name = stack_table_label(profile->table, sample.labels, "process");
        Profile *part = g_hash_table_lookup(by_name, name);
        if (!part) {
            part = profile_new_like(profile, profile->table);
            labels_set(part->labels, "process", name);
            g_hash_table_insert(by_name, (char *)name, part);
            g_ptr_array_add(parts, part);
        }
        g_array_append_val(part->samples, sample);
    }
    g_ptr_array_sort(parts, heaviest_first);
    return parts;
}

bool processes_keep(Profile *profile, const GRegex *pattern, GError **error)
{
    g_autoptr(GPtrArray) parts = processes_split(profile);
    g_autoptr(GArray) kept = g_array_new(FALSE, FALSE, sizeof(Sample));
    g_autoptr(GString) names = g_string_new(NULL);
    for (unsigned i = 0; i < parts->len; i++) {
        const Profile *part = parts->pdata[i];
        const char *name = labels_get(part->labels, "process");
        if (!*name || g_regex_match(pattern, name, 0, NULL))
            g_array_append_vals(kept, part->samples->data, part->samples->len);
        if (i < MAX_LISTED_PROCESSES)
            g_string_append_printf(names, "%s%s", i ? ", " : "", name);
    }
    if (parts->len && !kept->len)
        return fail_with(error, KILN_ERROR_NOT_FOUND,
                         "--process %s matches none of: %s (Linux keeps 15 bytes of a name)",
                         g_regex_get_pattern(pattern), names->str);
    g_array_unref(profile->samples);
    profile->samples = g_steal_pointer(&kept);
    return true;
}
