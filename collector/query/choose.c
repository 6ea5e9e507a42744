#include "collector/query/choose.h"

#include <math.h>
#include <xxhash.h>

#include "lib/formats/profile_file.h"

static int compare_types(const void *a, const void *b)
{
    const ProfileType *x = &(*(Series *const *)a)->type, *y = &(*(Series *const *)b)->type;
    int order = strcmp(x->name, y->name);
    return order ? order : strcmp(x->unit, y->unit);
}

static guint hash_type(const void *series)
{
    return g_str_hash(((const Series *)series)->type.name);
}

static gboolean equal_types(const void *a, const void *b)
{
    return series_same_type(a, b);
}

GPtrArray *series_types(const GPtrArray *series)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(hash_type, equal_types);
    GPtrArray *types = series_array_new();
    for (unsigned i = 0; i < series->len; i++)
        if (g_hash_table_add(seen, series->pdata[i]))
            g_ptr_array_add(types, series_ref(series->pdata[i]));
    g_ptr_array_sort(types, compare_types);
    return types;
}

static const char *default_type(const GPtrArray *types)
{
    for (const KnownType *known = KNOWN_TYPES; known->type.name; known++)
        for (unsigned i = 0; i < types->len; i++)
            if (g_str_equal(((Series *)types->pdata[i])->type.name, known->type.name))
                return known->type.name;
    return (types->len ? ((Series *)types->pdata[0])->type : PROFILE_TYPE_CPU).name;
}

static void keep_series(Selection *selection, bool (*keep)(const Series *, void *), void *data)
{
    g_autoptr(GPtrArray) all = selection->series;
    selection->query.series = selection->series = series_array_new();
    for (unsigned i = 0; i < all->len; i++)
        if (keep(all->pdata[i], data))
            g_ptr_array_add(selection->series, series_ref(all->pdata[i]));
}

static bool has_type_of(const Series *series, void *example)
{
    return example && series_same_type(series, example);
}

static unsigned count_of_type(const GPtrArray *series, const Series *example)
{
    unsigned count = 0;
    for (unsigned i = 0; i < series->len; i++)
        count += series_same_type(series->pdata[i], example);
    return count;
}

void choose_type(Selection *selection)
{
    const GPtrArray *types = selection->types;
    const char *name = selection->search->type ? selection->search->type : default_type(types);
    Series *chosen = NULL;
    unsigned most = 0, named = 0;
    for (unsigned i = 0; i < types->len; i++) {
        Series *example = types->pdata[i];
        unsigned count =
            g_str_equal(example->type.name, name) ? count_of_type(selection->series, example) : 0;
        named += count;
        if (count > most) {
            chosen = example;
            most = count;
        }
    }
    keep_series(selection, has_type_of, chosen);
    selection->type = chosen ? chosen->type : type_for_name(name);
    if (most < named)
        selection_warn(selection,
                       "%s is stored in more than one unit; only the profiles in %s are shown",
                       name, selection->type.unit);
}

static const char *const SOURCES[] = {"ebpf", "scrape", "push", "upload"};

typedef struct {
    GHashTable *best; /* a pod's first series, to its best rank */
    unsigned used, dropped;
} SourceChoice;

static unsigned source_rank(const Series *series)
{
    const char *source = labels_get(series->labels, "source");
    unsigned rank = 0;
    while (rank + 1 < G_N_ELEMENTS(SOURCES) && !g_str_equal(source, SOURCES[rank]))
        rank++;
    return rank;
}

static guint hash_pod(const void *series)
{
    return g_str_hash(labels_get(((const Series *)series)->labels, "pod"));
}

static gboolean equal_pods(const void *a, const void *b)
{
    const Labels *x = ((const Series *)a)->labels, *y = ((const Series *)b)->labels;
    return g_str_equal(labels_get(x, "pod"), labels_get(y, "pod")) &&
           g_str_equal(labels_get(x, "namespace"), labels_get(y, "namespace"));
}

static bool has_best_source(const Series *series, void *data)
{
    SourceChoice *choice = data;
    void *best;
    if (!g_hash_table_lookup_extended(choice->best, series, NULL, &best) ||
        source_rank(series) == GPOINTER_TO_UINT(best))
        return true;
    choice->used = GPOINTER_TO_UINT(best);
    choice->dropped = source_rank(series);
    return false;
}

void choose_sources(Selection *selection)
{
    if (selection->ids || selector_find(selection->selector, "source"))
        return;
    g_autoptr(GHashTable) best = g_hash_table_new(hash_pod, equal_pods);
    for (unsigned i = 0; i < selection->series->len; i++) {
        Series *series = selection->series->pdata[i];
        void *rank;
        if (*labels_get(series->labels, "pod") &&
            (!g_hash_table_lookup_extended(best, series, NULL, &rank) ||
             source_rank(series) < GPOINTER_TO_UINT(rank)))
            g_hash_table_insert(best, series, GUINT_TO_POINTER(source_rank(series)));
    }

    SourceChoice choice = {best};
    keep_series(selection, has_best_source, &choice);
    if (choice.dropped)
        selection_warn(
            selection,
            "where a pod has %s from both %s and %s, only %s is shown; add source=\"%s\" "
            "to the selector for the other",
            selection->type.name, SOURCES[choice.used], SOURCES[choice.dropped],
            SOURCES[choice.used], SOURCES[choice.dropped]);
}

static unsigned count_id_matchers(const Selector *selector)
{
    unsigned count = 0;
    for (unsigned i = 0; i < selector->matchers->len; i++)
        count += g_str_equal(((Matcher *)selector->matchers->pdata[i])->name, "id");
    return count;
}

static void keep_matching_ids(GArray *profiles, const Selector *selector)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < profiles->len; i++) {
        StoredProfile profile = g_array_index(profiles, StoredProfile, i);
        bool matches = true;
        for (unsigned m = 0; m < selector->matchers->len && matches; m++) {
            const Matcher *matcher = selector->matchers->pdata[m];
            matches = !g_str_equal(matcher->name, "id") || matcher_matches(matcher, profile.id);
        }
        if (matches)
            g_array_index(profiles, StoredProfile, kept++) = profile;
    }
    g_array_set_size(profiles, kept);
}

static int heaviest_first(const void *a, const void *b)
{
    const StoredProfile *x = a, *y = b;
    return x->total == y->total ? strcmp(x->id, y->id) : x->total < y->total ? 1 : -1;
}

/* Every n-th profile would keep meeting the same pods, so the order is that of the ids' hashes. */
static void sample_uniformly(GArray *profiles, unsigned count)
{
    for (unsigned i = 0; i < profiles->len; i++) {
        StoredProfile *profile = &g_array_index(profiles, StoredProfile, i);
        profile->total = (int64_t)XXH3_64bits(profile->id, strlen(profile->id));
    }
    g_array_sort(profiles, heaviest_first);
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
    keep_matching_ids(profiles, selection->selector);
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
