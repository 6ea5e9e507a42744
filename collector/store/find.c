/* Finds series, and the values of their labels. */
#include "collector/store/lookup.h"
#include "collector/store/parts.h"
#include "collector/store/quota.h"
#include "collector/store/store.h"
#include "lib/base/text.h"

typedef struct {
    Store *store;
    const StoreQuery *query;
    uint32_t most;     /* that are kept; past it, only examples are */
    GPtrArray **parts; /* set past that, unless it is NULL */
    bool is_strict;    /* fails past that instead */

    /* For labels: the set of the values of `name`, or of all names, and where samples may add to
     * it.
     */
    const char *name;
    GHashTable *texts;
    GHashTable *lacking; /* of Series: one for each service, and for each kind of time in it */

    /* For one attempt. */
    GPtrArray *found;
    GHashTable *kinds; /* the set of those of the examples; NULL until they are examples */
    PartPlanner *planner;
} Finding;

/* Its type, and what a warning would say of it. */
static char *kind_of(const Series *series)
{
    const char *fields[MAX_LABELS + 5] = {series->type.name, series->type.unit,
                                          series->type.kind == TYPE_SUM ? "sum" : "snapshot"};
    unsigned count = 3;
    if (series->is_pooled)
        fields[count++] = labels_get(series->labels, "namespace");
    for (unsigned i = 0; series->is_pooled && i < MIN(series->labels->count, MAX_LABELS); i++)
        if (g_str_equal(series->labels->items[i].value, DROPPED_VALUE))
            fields[count++] = series->labels->items[i].name;
    return g_strjoinv(SERIES_SEPARATOR, (char **)fields);
}

static void add_example(Finding *finding, Series *series)
{
    if (finding->parts)
        part_planner_add(finding->planner, series);
    if (g_hash_table_add(finding->kinds, kind_of(series)))
        g_ptr_array_add(finding->found, series_ref(series));
}

static void keep_only_examples(Finding *finding)
{
    g_autoptr(GPtrArray) all = finding->found;
    finding->found = series_array_new();
    finding->kinds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < all->len; i++)
        add_example(finding, all->pdata[i]);
}

static void add_text(GHashTable *texts, const char *text)
{
    if (!g_hash_table_contains(texts, text))
        g_hash_table_add(texts, g_strdup(text));
}

static void add_labels(const Finding *finding, Series *series)
{
    const Labels *labels = series->labels;
    if (finding->name && *labels_get(labels, finding->name)) {
        add_text(finding->texts, labels_get(labels, finding->name));
        return;
    }
    for (unsigned i = 0; !finding->name && i < labels->count; i++)
        add_text(finding->texts, labels->items[i].name);
    g_autofree char *service = series_service_key(series);
    g_hash_table_insert(finding->lacking,
                        g_strconcat(series_is_windowed(series) ? "w" : "t", service, NULL),
                        series_ref(series));
}

static bool add_series(void *data, Series *series, GError **error)
{
    Finding *finding = data;
    if (finding->texts)
        add_labels(finding, series);
    if (!finding->kinds && !finding->is_strict && finding->found->len == finding->most)
        keep_only_examples(finding);
    if (finding->kinds)
        add_example(finding, series);
    else
        g_ptr_array_add(finding->found, series_ref(series));
    return finding->found->len <= finding->store->limits.series ||
           store_refuse_series(finding->store, error);
}

static void *try_series(void *data, GError **error)
{
    Finding finding = *(const Finding *)data;
    finding.found = series_array_new();
    g_autoptr(PartPlanner) planner = finding.planner = part_planner_new();
    bool is_whole = lookup_series(finding.store, finding.query, add_series, &finding, error);
    if (is_whole && finding.kinds && finding.parts)
        *finding.parts = part_planner_divide(planner, finding.most);
    g_clear_pointer(&finding.kinds, g_hash_table_unref);
    if (!is_whole)
        g_clear_pointer(&finding.found, g_ptr_array_unref);
    return finding.found;
}

static GPtrArray *find(Finding finding, GError **error)
{
    g_auto(StoreRequest) request = store_request(finding.query);
    finding.query = &request.query;
    GPtrArray *series = store_retry(try_series, &finding, error);
    if (!series)
        return NULL;
    g_ptr_array_sort(series, series_compare);
    quota_warn(request.query.selector ? finding.store->quota : NULL, &request.query, series);
    return series;
}

GPtrArray *store_series(Store *store, const StoreQuery *query, GError **error)
{
    return find((Finding){store, query, .is_strict = true}, error);
}

GPtrArray *store_select(Store *store, StoreQuery *query, GError **error)
{
    return find((Finding){store, query, store->limits.series, &query->parts}, error);
}

GPtrArray *store_examples(Store *store, const StoreQuery *query, GError **error)
{
    return find((Finding){store, query}, error);
}

bool store_check_whole(Store *store, const StoreQuery *query, GError **error)
{
    return !query->parts || store_refuse_series(store, error);
}

static void *try_sample_labels(void *data, GError **error)
{
    const Finding *finding = data;
    int64_t reach = 0;
    for (unsigned i = 0; i < finding->query->series->len; i++)
        reach = series_is_windowed(finding->query->series->pdata[i]) ? reach : STORE_MAX_COVER;
    return finding->store->engine->sample_labels(finding->store, finding->query, reach,
                                                 finding->name, finding->texts, error)
               ? finding->texts
               : NULL;
}

GPtrArray *store_labels(Store *store, const StoreQuery *query, const char *name, GError **error)
{
    g_autoptr(GHashTable) found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) by_service =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)series_unref);
    g_auto(StoreRequest) request = store_request(query);
    Finding finding = {store, &request.query, .name = name, found, by_service};
    g_autoptr(GPtrArray) examples = find(finding, error);
    if (!examples)
        return NULL;

    g_autoptr(GPtrArray) lacking = g_ptr_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, by_service);
    for (void *series; g_hash_table_iter_next(&iterator, NULL, &series);)
        g_ptr_array_add(lacking, series);
    request.query.series = lacking;
    if (lacking->len && (!name || label_may_be_samples(name)) &&
        !store_retry(try_sample_labels, &finding, error))
        return NULL;

    GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);
    g_hash_table_iter_init(&iterator, found);
    for (void *text; g_hash_table_iter_next(&iterator, &text, NULL);) {
        g_ptr_array_add(texts, text);
        g_hash_table_iter_steal(&iterator);
    }
    g_ptr_array_sort(texts, text_compare);
    return texts;
}
