#include "lib/profile/profile.h"

#include <stdlib.h>

#include "lib/profile/stack_map.h"
#include "lib/profile/units.h"

Profile *profile_new(ProfileType type, StackTable *table)
{
    Profile *profile = g_new0(Profile, 1);
    profile->labels = labels_new();
    profile->table = table ? stack_table_ref(table) : stack_table_new();
    profile->samples = g_array_new(FALSE, FALSE, sizeof(Sample));
    profile->warnings = g_ptr_array_new_with_free_func(g_free);
    profile_set_type(profile, type);
    return profile;
}

static void merge_description(Profile *profile, const Profile *other)
{
    if (other->from && (!profile->from || other->from < profile->from))
        profile->from = other->from;
    profile->to = MAX(profile->to, other->to);
    profile->covered = MAX(profile->covered, other->covered);
    if (__builtin_add_overflow(profile->pod_time, other->pod_time, &profile->pod_time))
        profile->pod_time = INT64_MAX;
    for (unsigned i = 0; i < other->warnings->len; i++)
        profile_warn(profile, "%s", (const char *)other->warnings->pdata[i]);
}

Profile *profile_new_like(const Profile *profile, StackTable *table)
{
    Profile *copy = profile_new(profile->type, table);
    labels_merge(copy->labels, profile->labels);
    merge_description(copy, profile);
    return copy;
}

static void clear_type(ProfileType type)
{
    g_free((char *)type.name);
    g_free((char *)type.unit);
}

void profile_free(Profile *profile)
{
    labels_free(profile->labels);
    clear_type(profile->type);
    stack_table_unref(profile->table);
    g_array_unref(profile->samples);
    g_ptr_array_unref(profile->warnings);
    g_free(profile);
}

GPtrArray *profile_array_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)profile_free);
}

void profile_set_type(Profile *profile, ProfileType type)
{
    ProfileType old = profile->type;
    profile->type = (ProfileType){g_utf8_make_valid(type.name, -1),
                                  g_utf8_make_valid(type.unit, -1), type.kind};
    clear_type(old);
}

void profile_warn(Profile *profile, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *warning = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!g_ptr_array_find_with_equal_func(profile->warnings, warning, g_str_equal, NULL))
        g_ptr_array_add(profile->warnings, g_steal_pointer(&warning));
}

static bool sums_fit(const Profile *profile)
{
    const Sample *samples = profile_samples(profile);
    int64_t size = 0;
    for (unsigned i = 0; i < profile->samples->len; i++)
        if (samples[i].value < 0 ? __builtin_sub_overflow(size, samples[i].value, &size)
                                 : __builtin_add_overflow(size, samples[i].value, &size))
            return false;
    return true;
}

static void coarsen(Profile *profile)
{
    int ratio;
    g_autofree char *unit = unit_coarser(profile->type.unit, &ratio);
    profile_set_type(profile, (ProfileType){profile->type.name, unit, profile->type.kind});
    Sample *samples = profile_samples(profile);
    for (unsigned i = 0; i < profile->samples->len; i++)
        samples[i].value = samples[i].value / ratio + samples[i].value % ratio * 2 / ratio;
}

void profile_fit(Profile *profile)
{
    if (sums_fit(profile))
        return;
    do
        coarsen(profile);
    while (!sums_fit(profile));
    profile_warn(profile, "values are in %s, as their sum is too large for a finer unit",
                 profile->type.unit);
}

int64_t profile_total(const Profile *profile)
{
    const Sample *samples = profile_samples(profile);
    int64_t total = 0;
    for (unsigned i = 0; i < profile->samples->len; i++)
        total += samples[i].value;
    return total;
}

double profile_average_pods(const Profile *profile)
{
    double time =
        profile->covered ? (double)profile->covered : (double)profile->to - (double)profile->from;
    return time > 0 ? (double)profile->pod_time / time : 0;
}

static int compare_samples(const void *a, const void *b)
{
    const Sample *left = a, *right = b;
    if (left->labels != right->labels)
        return left->labels < right->labels ? -1 : 1;
    return (left->stack > right->stack) - (left->stack < right->stack);
}

void profile_compact(Profile *profile)
{
    g_array_sort(profile->samples, compare_samples);
    Sample *samples = profile_samples(profile);
    unsigned kept = 0;
    for (unsigned i = 0; i < profile->samples->len;) {
        Sample sum = samples[i++];
        for (; i < profile->samples->len && compare_samples(&sum, &samples[i]) == 0; i++)
            sum.value += samples[i].value;
        if (sum.value)
            samples[kept++] = sum;
    }
    g_array_set_size(profile->samples, kept);
}

void profile_merge(Profile *profile, const Profile *other)
{
    merge_description(profile, other);
    if (profile->table == other->table) {
        g_array_append_vals(profile->samples, other->samples->data, other->samples->len);
        return;
    }
    g_autoptr(StackMap) map = stack_map_new(other->table, profile->table);
    const Sample *samples = profile_samples(other);
    for (unsigned i = 0; i < other->samples->len; i++) {
        StackId stack = stack_map_stack(map, samples[i].stack);
        profile_add(profile, stack, stack_map_labels(map, samples[i].labels), samples[i].value);
    }
}
