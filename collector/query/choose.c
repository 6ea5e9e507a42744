#include "collector/query/choose.h"

#include <math.h>
#include <xxhash.h>

#include "collector/query/series_types.h"
#include "lib/profile/units.h"

static const char *default_type(const GPtrArray *types)
{
    for (const KnownType *known = KNOWN_TYPES; known->type.name; known++)
        for (unsigned i = 0; i < types->len; i++)
            if (g_str_equal(((Series *)types->pdata[i])->type.name, known->type.name))
                return known->type.name;
    return (types->len ? ((Series *)types->pdata[0])->type : PROFILE_TYPE_CPU).name;
}

static GPtrArray *series_converting_to(const GPtrArray *all, ProfileType type)
{
    GPtrArray *found = series_array_new();
    for (unsigned i = 0; i < all->len; i++)
        if (type_converts_to(((Series *)all->pdata[i])->type, type))
            g_ptr_array_add(found, series_ref(all->pdata[i]));
    return found;
}

static const char *choose_unit(const Selection *selection, ProfileType type)
{
    double finest;
    const char *base = unit_base(type.unit, &finest), *wanted = selection->search->unit;
    wanted = g_strcmp0(wanted, BASE_UNIT) == 0 ? base : wanted;
    return wanted && type_converts_to(type, (ProfileType){type.name, wanted, type.kind}) &&
                   unit_worth(wanted) <= finest
               ? wanted
               : type.unit;
}

void choose_type(Selection *selection)
{
    const GPtrArray *types = selection->types;
    const char *name = selection->search->type ? selection->search->type : default_type(types);
    g_autoptr(GPtrArray) all = selection->series;
    selection->series = series_array_new();
    selection->type = type_for_name(name);
    bool left_out = false;
    for (unsigned i = 0; i < types->len; i++) {
        ProfileType type = ((Series *)types->pdata[i])->type;
        if (!g_str_equal(type.name, name))
            continue;
        left_out |= selection->series->len > 0;
        g_autoptr(GPtrArray) found = series_converting_to(all, type);
        if (found->len > selection->series->len) {
            g_ptr_array_unref(selection->series);
            selection->series = g_steal_pointer(&found);
            selection->type = type;
        }
    }
    if (selection->series->len)
        selection->type.unit = choose_unit(selection, selection->type);
    selection->query.series = selection->series;
    selection->query.unit = selection->type.unit;
    if (left_out)
        selection_warn(
            selection,
            "%s is stored in units that do not convert; only the profiles in %s are shown", name,
            selection->type.unit);
}

static unsigned count_id_matchers(const Selector *selector)
{
    unsigned count = 0;
    for (unsigned i = 0; i < selector->matchers->len; i++)
        count += g_str_equal(((Matcher *)selector->matchers->pdata[i])->name, "id");
    return count;
}

/* The store applies the first matcher itself, as it may know a file by two ids. */
static void keep_matching_ids(GArray *profiles, const Selection *selection)
{
    const Selector *selector = selection->selector;
    const Matcher *applied = selection->ids ? selector_find(selector, "id") : NULL;
    unsigned kept = 0;
    for (unsigned i = 0; i < profiles->len; i++) {
        StoredProfile profile = g_array_index(profiles, StoredProfile, i);
        bool matches = true;
        for (unsigned m = 0; m < selector->matchers->len && matches; m++) {
            const Matcher *matcher = selector->matchers->pdata[m];
            matches = matcher == applied || !g_str_equal(matcher->name, "id") ||
                      matcher_matches(matcher, profile.id);
        }
        if (matches)
            g_array_index(profiles, StoredProfile, kept++) = profile;
    }
    g_array_set_size(profiles, kept);
}

static int heaviest_first(const void *a, const void *b)
{
    const StoredProfile *x = a, *y = b;
    long double left = (long double)x->total * unit_worth(x->series->type.unit);
    long double right = (long double)y->total * unit_worth(y->series->type.unit);
    return left == right ? strcmp(x->id, y->id) : left < right ? 1 : -1;
}

static int by_hash(const void *a, const void *b)
{
    const char *x = ((const StoredProfile *)a)->id, *y = ((const StoredProfile *)b)->id;
    int64_t left = (int64_t)XXH3_64bits(x, strlen(x)), right = (int64_t)XXH3_64bits(y, strlen(y));
    return left == right ? strcmp(x, y) : left < right ? 1 : -1;
}

/* Every n-th profile would keep meeting the same pods, so the order is that of the ids' hashes. */
static void sample_uniformly(GArray *profiles, unsigned count)
{
    g_array_sort(profiles, by_hash);
    g_array_set_size(profiles, count);
}

static void sample_profiles(Selection *selection, GArray *profiles)
{
    const Search *search = selection->search;
    unsigned matched = profiles->len;
    if (search->heaviest > 0) {
        g_array_sort(profiles, heaviest_first);
        g_array_set_size(profiles, (unsigned)ceil(matched * search->heaviest / 100));
    }
    if (search->max_profiles && search->max_profiles < profiles->len)
        sample_uniformly(profiles, search->max_profiles);
    if (profiles->len < matched)
        selection_warn(selection, "only %u of the %u matching profiles are counted", profiles->len,
                       matched);
}

static void narrow_range(StoreQuery *query, const GArray *profiles)
{
    int64_t from = END_OF_TIME, to = 0;
    for (unsigned i = 0; i < profiles->len; i++) {
        const StoredProfile *profile = &g_array_index(profiles, StoredProfile, i);
        from = MIN(from, profile->from);
        to = MAX(to, MAX(profile->to, profile->from + 1));
    }
    query->from = MAX(query->from, window_floor(from));
    query->to = window_ceil(MIN(query->to, to));
}

bool choose_profiles(Selection *selection, GError **error)
{
    const Search *search = selection->search;
    unsigned id_matchers = count_id_matchers(selection->selector);
    if (!selection->series->len || !(id_matchers || search->heaviest > 0 || search->max_profiles))
        return true;
    g_autoptr(GArray) profiles = store_list(selection->context->store, &selection->query, 0, error);
    if (!profiles)
        return false;

    unsigned listed = profiles->len;
    if (selection->ids && listed)
        narrow_range(&selection->query, profiles);
    keep_matching_ids(profiles, selection);
    sample_profiles(selection, profiles);
    if (profiles->len < listed) {
        g_clear_pointer(&selection->ids, g_ptr_array_unref);
        selection->query.ids = selection->ids = g_ptr_array_new_full(profiles->len, g_free);
        for (unsigned i = 0; i < profiles->len; i++)
            g_ptr_array_add(selection->ids, g_strdup(g_array_index(profiles, StoredProfile, i).id));
        if (!profiles->len)
            g_ptr_array_set_size(selection->series, 0);
    }
    return selector_check(selection->selector, error);
}
