#include "collector/store/parts.h"

#include "collector/store/lookup.h"
#include "lib/profile/disjoint_sets.h"

/* Parts are filled to this fraction of the most, since each is held beside the answer so far. */
#define PARTS_IN_MOST 4

/* Of the series of these services, those whose pods' hashes leave `share` when divided by `shares`.
 */
typedef struct {
    GHashTable *services;
    uint32_t share, shares;
} Part;

struct PartPlanner {
    GHashTable *services; /* a service's key, to its number + 1 */
    GHashTable *pods;     /* a pod's hash, to that of its first service */
    GArray *counts;       /* of uint32_t, by number */
    GArray *groups;       /* the same: sets of the services that share pods */
};

PartPlanner *part_planner_new(void)
{
    PartPlanner planner = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           g_hash_table_new(NULL, NULL), g_array_new(FALSE, TRUE, sizeof(uint32_t)),
                           g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    return g_memdup2(&planner, sizeof planner);
}

void part_planner_free(PartPlanner *planner)
{
    g_hash_table_unref(planner->services);
    g_hash_table_unref(planner->pods);
    g_array_unref(planner->counts);
    g_array_unref(planner->groups);
    g_free(planner);
}

static uint32_t number_of_service(PartPlanner *planner, const Series *series)
{
    g_autofree char *key = series_service_key(series);
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(planner->services, key));
    if (number)
        return number - 1;
    number = planner->groups->len;
    g_array_append_val(planner->groups, number);
    g_array_set_size(planner->counts, number + 1);
    g_hash_table_insert(planner->services, g_steal_pointer(&key), GUINT_TO_POINTER(number + 1));
    return number;
}

void part_planner_add(PartPlanner *planner, const Series *series)
{
    uint32_t service = number_of_service(planner, series);
    g_array_index(planner->counts, uint32_t, service)++;
    g_autofree char *pod = series_pod_key(series);
    if (!pod)
        return;
    void *hash = GSIZE_TO_POINTER(series_key_digest(pod));
    uint32_t first = GPOINTER_TO_UINT(g_hash_table_lookup(planner->pods, hash));
    if (first)
        set_join((uint32_t *)planner->groups->data, first - 1, service);
    else
        g_hash_table_insert(planner->pods, hash, GUINT_TO_POINTER(service + 1));
}

static void free_part(void *part)
{
    g_hash_table_unref(((Part *)part)->services);
    g_free(part);
}

/* Returns their set of services, which is empty. */
static GHashTable *add_parts(GPtrArray *parts, uint32_t shares)
{
    g_autoptr(GHashTable) services = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t share = 0; share < shares; share++)
        g_ptr_array_add(
            parts, g_memdup2(&(Part){g_hash_table_ref(services), share, shares}, sizeof(Part)));
    return ((Part *)parts->pdata[parts->len - 1])->services;
}

GPtrArray *part_planner_divide(PartPlanner *planner, uint32_t most)
{
    uint32_t *groups = (uint32_t *)planner->groups->data, count = planner->groups->len;
    g_autofree uint32_t *sizes = g_new0(uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        sizes[set_find(groups, i)] += g_array_index(planner->counts, uint32_t, i);

    GPtrArray *parts = g_ptr_array_new_with_free_func(free_part);
    g_autofree GHashTable **homes = g_new0(GHashTable *, count);
    GHashTable *filling = NULL;
    for (uint32_t i = 0, filled = 0; i < count; i++) {
        if (sizes[i] > most / PARTS_IN_MOST) {
            homes[i] = add_parts(parts, (sizes[i] - 1) / most + 1);
        } else if (sizes[i]) {
            bool fits = filling && filled + sizes[i] <= most / PARTS_IN_MOST;
            homes[i] = filling = fits ? filling : add_parts(parts, 1);
            filled = sizes[i] + (fits ? filled : 0);
        }
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, planner->services);
    for (void *key, *number; g_hash_table_iter_next(&iterator, &key, &number);)
        g_hash_table_add(homes[set_find(groups, GPOINTER_TO_UINT(number) - 1)], g_strdup(key));
    return parts;
}

typedef struct {
    const Part *part;
    const GPtrArray *examples;
    GPtrArray *series;
} Choosing;

static gboolean are_of_one_type(const void *a, const void *b)
{
    const ProfileType *left = &((const Series *)a)->type, *right = &((const Series *)b)->type;
    return g_str_equal(left->name, right->name) && g_str_equal(left->unit, right->unit) &&
           left->kind == right->kind;
}

static bool choose(void *data, Series *series, GError **error)
{
    const Choosing *choosing = data;
    const Part *part = choosing->part;
    g_autofree char *pod = part->shares > 1 ? series_pod_key(series) : NULL;
    if (series_key_digest(pod ?: series->key) % part->shares == part->share &&
        g_ptr_array_find_with_equal_func((GPtrArray *)choosing->examples, series, are_of_one_type,
                                         NULL))
        g_ptr_array_add(choosing->series, series_ref(series));
    return true;
}

static bool survey_one(Store *store, const StoreQuery *query, int64_t step, PartVisit *visit,
                       void *data, GError **error)
{
    g_autoptr(Survey) survey = survey_new(store, query, step, error);
    return survey && visit(data, query, survey, error);
}

static bool survey_all(Store *store, const StoreQuery *query, int64_t step, PartVisit *visit,
                       void *data, GError **error)
{
    for (unsigned i = 0; i < query->parts->len; i++) {
        g_autoptr(GPtrArray) series = series_array_new();
        Choosing choosing = {query->parts->pdata[i], query->series, series};
        StoreQuery part = *query;
        part.parts = NULL;
        part.services = choosing.part->services;
        part.series = series;
        if (!lookup_series(store, &part, choose, &choosing, error))
            return false;
        g_ptr_array_sort(series, series_compare);
        if (series->len && !survey_one(store, &part, step, visit, data, error))
            return false;
    }
    return true;
}

static bool add_covered(void *covered, const StoreQuery *part, Survey *survey, GError **error)
{
    spans_add_all(covered, survey->covered);
    spans_settle(covered);
    return true;
}

bool parts_survey(Store *store, const StoreQuery *query, int64_t step, PartVisit *visit, void *data,
                  GError **error)
{
    if (!query->parts)
        return survey_one(store, query, step, visit, data, error);
    ProfileType type = ((const Series *)query->series->pdata[0])->type;
    StoreQuery whole = *query;
    whole.unit = query->unit ?: type.unit;

    /* A snapshot is averaged over the time that any part covers, which takes a pass to learn. */
    g_autoptr(GArray) covered = spans_new();
    if (type.kind == TYPE_SNAPSHOT && !survey_all(store, &whole, step, add_covered, covered, error))
        return false;
    whole.covered = covered;
    return survey_all(store, &whole, step, visit, data, error);
}
