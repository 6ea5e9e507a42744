#include "collector/store/lookup.h"

#include "collector/store/covers.h"

typedef struct {
    SeriesVisit *visit;
    void *data;
    bool found_any;
} Lookup;

static bool pass_on(void *data, Series *series, GError **error)
{
    Lookup *lookup = data;
    lookup->found_any = true;
    return lookup->visit(lookup->data, series, error);
}

static bool visit_reaching_in(Store *store, const StoreQuery *query, GPtrArray *earlier,
                              const Lookup *lookup, GError **error)
{
    g_autoptr(GPtrArray) unheard = g_ptr_array_new_with_free_func(g_free);
    StoreQuery before = *query;
    before.from = MAX(query->from - COVERS_REACH, 0);
    before.to = query->from + MAX_HOLD;
    before.warnings = unheard;
    before.series = earlier;
    g_ptr_array_sort(earlier, series_compare);
    g_autoptr(GArray) rows = store->engine->rows(store, &before, (Detail){.imports = true}, error);
    if (!rows)
        return false;
    covers_place(rows, earlier, (Span){query->from, query->to});
    for (unsigned i = 0, added = UINT32_MAX; i < rows->len; i++) {
        const StoredRow *row = &g_array_index(rows, StoredRow, i);
        Series *series = earlier->pdata[row->place];
        /* Also one that has been replaced, or its successor would replace another. */
        bool stands_in = series->type.kind == TYPE_SNAPSHOT ||
                         (lookup->found_any && query->to > query->now - WINDOW_NS);
        bool held = stands_in && query->from < query->now && covers_awaits_next(row, query->now);
        if (row->place != added && row->cover.from < query->to &&
            (row->cover.to > query->from || held)) {
            if (!lookup->visit(lookup->data, series, error))
                return false;
            added = row->place;
        }
    }
    return true;
}

bool lookup_series(Store *store, const StoreQuery *query, SeriesVisit *visit, void *data,
                   GError **error)
{
    Lookup lookup = {visit, data};
    g_autoptr(GPtrArray) earlier = series_array_new();
    SeriesSink sink = {pass_on, &lookup, MIN(COVERS_REACH, query->from), earlier};
    return store->engine->series(store, query, sink, error) &&
           (!earlier->len || visit_reaching_in(store, query, earlier, &lookup, error));
}
