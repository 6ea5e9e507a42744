/* Finds series, and the values of their labels. */
#include "collector/store/covers.h"
#include "collector/store/quota.h"
#include "collector/store/store.h"

typedef struct {
    Store *store;
    const StoreQuery *query;
    const char *name;
    GHashTable *found;
} Finding;

/* The series, but for agents', that have rows shortly before the range, and are not in `known`. */
static GPtrArray *find_earlier(Store *store, const StoreQuery *before, const GPtrArray *known,
                               GError **error)
{
    g_autoptr(Selector) selector =
        before->selector ? selector_copy(before->selector) : selector_new();
    selector_add(selector, "source", MATCH_EQUAL,
                 (const char *[]){"push", "scrape", "upload", NULL}, NULL);
    StoreQuery query = *before;
    query.selector = selector;
    GPtrArray *earlier = store->engine->series(store, &query, error);

    g_autoptr(GHashTable) keys = g_hash_table_new(series_key_hash, g_str_equal);
    for (unsigned i = 0; earlier && earlier->len && i < known->len; i++)
        g_hash_table_add(keys, ((Series *)known->pdata[i])->key);
    for (unsigned i = earlier ? earlier->len : 0; i-- > 0;)
        if (g_hash_table_contains(keys, ((Series *)earlier->pdata[i])->key))
            g_ptr_array_remove_index_fast(earlier, i);
    return earlier;
}

static bool add_reaching_in(Store *store, const StoreQuery *query, GPtrArray *found, GError **error)
{
    g_autoptr(GPtrArray) unheard = g_ptr_array_new_with_free_func(g_free);
    StoreQuery before = *query;
    before.from = MAX(query->from - COVERS_REACH, 0);
    before.to = query->from;
    before.warnings = unheard;
    g_autoptr(GPtrArray) earlier = find_earlier(store, &before, found, error);
    if (!earlier || !earlier->len)
        return earlier;

    before.series = earlier;
    before.to += MAX_HOLD;
    g_autoptr(GArray) rows = store->engine->rows(store, &before, (Detail){.imports = true}, error);
    if (!rows)
        return false;
    bool in_range = found->len;
    covers_place(rows, earlier, (Span){query->from, query->to});
    for (unsigned i = 0, added = UINT32_MAX; i < rows->len; i++) {
        const StoredRow *row = &g_array_index(rows, StoredRow, i);
        Series *series = earlier->pdata[row->place];
        /* Also one that has been replaced, or its successor would replace another. */
        bool stands_in =
            series->type.kind == TYPE_SNAPSHOT || (in_range && query->to > query->now - WINDOW_NS);
        bool held = stands_in && query->from < query->now && covers_awaits_next(row, query->now);
        if (row->place != added && row->cover.from < query->to &&
            (row->cover.to > query->from || held)) {
            g_ptr_array_add(found, series_ref(series));
            added = row->place;
        }
    }
    return true;
}

static void *try_series(void *data, GError **error)
{
    const Finding *finding = data;
    g_autoptr(GPtrArray) found =
        finding->store->engine->series(finding->store, finding->query, error);
    if (!found ||
        (finding->query->from && !add_reaching_in(finding->store, finding->query, found, error)))
        return NULL;
    return g_steal_pointer(&found);
}

static int compare_series(const void *a, const void *b)
{
    return strcmp((*(Series *const *)a)->key, (*(Series *const *)b)->key);
}

GPtrArray *store_series(Store *store, const StoreQuery *query, GError **error)
{
    g_auto(StoreRequest) request = store_request(query);
    GPtrArray *series = store_retry(try_series, &(Finding){store, &request.query}, error);
    if (!series)
        return NULL;
    g_ptr_array_sort(series, compare_series);
    quota_warn(query->selector ? store->quota : NULL, &request.query, series);
    return series;
}

static void *try_sample_labels(void *data, GError **error)
{
    const Finding *finding = data;
    int64_t reach = 0;
    for (unsigned i = 0; i < finding->query->series->len; i++)
        reach = series_is_windowed(finding->query->series->pdata[i]) ? reach : STORE_MAX_COVER;
    return finding->store->engine->sample_labels(finding->store, finding->query, reach,
                                                 finding->name, finding->found, error)
               ? finding->found
               : NULL;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *store_labels(Store *store, const StoreQuery *query, const char *name, GError **error)
{
    g_autoptr(GPtrArray) series = store_series(store, query, error);
    if (!series)
        return NULL;

    g_autoptr(GHashTable) found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) lacking = g_ptr_array_new();
    for (unsigned i = 0; i < series->len; i++) {
        const Labels *labels = ((Series *)series->pdata[i])->labels;
        if (name && *labels_get(labels, name))
            g_hash_table_add(found, g_strdup(labels_get(labels, name)));
        else
            g_ptr_array_add(lacking, series->pdata[i]);
        for (unsigned j = 0; !name && j < labels->count; j++)
            g_hash_table_add(found, g_strdup(labels->items[j].name));
    }

    g_auto(StoreRequest) request = store_request(query);
    request.query.series = lacking;
    if (lacking->len && (!name || label_may_be_samples(name)) &&
        !store_retry(try_sample_labels, &(Finding){store, &request.query, name, found}, error))
        return NULL;

    GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, found);
    for (void *text; g_hash_table_iter_next(&iterator, &text, NULL);) {
        g_ptr_array_add(texts, text);
        g_hash_table_iter_steal(&iterator);
    }
    g_ptr_array_sort(texts, compare_texts);
    return texts;
}
