/* Lists stored profiles. */
#include <math.h>

#include "collector/store/store.h"
#include "collector/store/survey.h"

/* A list with a limit looks this far back first, and then ever further. */
#define FIRST_SPAN NS_PER_MINUTE

typedef struct {
    Store *store;
    StoreQuery query;
    bool is_oldest; /* whether it also lists what reaches in from before its range */
} Stage;

static void add_passed(void *sums, uint32_t place, uint32_t row, const char *label, double sum)
{
    ((double *)sums)[row] += sum;
}

/* Makes each row's total that of the samples which the selector passes. */
static bool filter_totals(Store *store, const StoreQuery *query, RowSet set, GError **error)
{
    g_autoptr(GPtrArray) filtered = g_ptr_array_new();
    for (unsigned i = 0; i < set.rows->len; i++)
        if (series_is_filtered(query->series->pdata[((StoredRow *)set.rows->pdata[i])->place],
                               query->selector))
            g_ptr_array_add(filtered, set.rows->pdata[i]);
    if (!filtered->len)
        return true;

    g_autofree double *sums = g_new0(double, filtered->len);
    if (!store->engine->totals(store, query, &(StoreGrouping){0}, &(RowSet){set.detail, filtered},
                               (TotalsSink){add_passed, .data = sums}, error))
        return false;
    for (unsigned i = 0; i < filtered->len; i++)
        ((StoredRow *)filtered->pdata[i])->exact_total = fabs(sums[i]) < 0x1p63 ? llround(sums[i])
                                                         : sums[i] < 0          ? INT64_MIN
                                                                                : INT64_MAX;
    return true;
}

static bool list_rows(Store *store, const StoreQuery *query, RowSet set, GArray *list,
                      GError **error)
{
    if (!filter_totals(store, query, set, error))
        return false;
    for (unsigned i = 0; i < set.rows->len; i++) {
        const StoredRow *row = set.rows->pdata[i];
        if (!row->exact_total && row->span)
            continue;
        StoredProfile profile = {.series = query->series->pdata[row->place],
                                 .from = row->span ? row->cover.from : row->start,
                                 .to = row->span ? row->cover.to : row->end,
                                 .total = row->exact_total};
        store->engine->format_id(row, profile.id);
        if (!store_check_listed(&store->limits, g_array_append_val(list, profile)->len, error))
            return false;
    }
    return true;
}

/* A thinned row answers in every stage that it overlaps, and is listed in one. */
static bool belongs_in(const Stage *stage, const StoredRow *row)
{
    return stage->is_oldest ||
           (row->thinned.to ? row->thinned.from : row->start) >= stage->query.from;
}

static bool list_plain(const Stage *stage, const GPtrArray *series, GArray *list, GError **error)
{
    StoreQuery query = stage->query;
    query.series = series;
    Detail detail = detail_by_step(WINDOW_NS);
    g_autoptr(GArray) rows = stage->store->engine->rows(stage->store, &query, detail, error);
    if (!rows)
        return false;
    g_autoptr(GPtrArray) all = g_ptr_array_sized_new(rows->len);
    for (unsigned i = 0; i < rows->len; i++) {
        StoredRow *row = &g_array_index(rows, StoredRow, i);
        row->cover = row->thinned.to ? row->thinned : (Span){row->start, row->start + WINDOW_NS};
        if (belongs_in(stage, row))
            g_ptr_array_add(all, row);
    }
    return list_rows(stage->store, &query, (RowSet){detail, all}, list, error);
}

static void *try_list(void *data, GError **error)
{
    const Stage *stage = data;
    g_autoptr(Survey) survey = survey_new(stage->store, &stage->query, WINDOW_NS, error);
    if (!survey)
        return NULL;
    g_autoptr(GPtrArray) counted = g_ptr_array_new();
    for (unsigned i = 0; i < survey->rows->len; i++) {
        StoredRow *row = &g_array_index(survey->rows, StoredRow, i);
        if (row->parts && belongs_in(stage, row))
            g_ptr_array_add(counted, row);
    }
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(StoredProfile));
    bool listed =
        list_rows(stage->store, &survey->query, (RowSet){survey->detail, counted}, list, error) &&
        (!survey->plain->len || list_plain(stage, survey->plain, list, error));
    return listed ? g_steal_pointer(&list) : NULL;
}

static int compare_newest_first(const void *a, const void *b)
{
    const StoredProfile *left = a, *right = b;
    if (left->from != right->from)
        return left->from > right->from ? -1 : 1;
    return strcmp(left->series->key, right->series->key) ?: strcmp(right->id, left->id);
}

GArray *store_list(Store *store, const StoreQuery *query, unsigned limit, GError **error)
{
    if (!store_check_whole(store, query, error))
        return NULL;
    g_auto(StoreRequest) request = store_request(query);
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(StoredProfile));
    const int64_t from = request.query.from;
    const int64_t recent = time_now() / WINDOW_NS * WINDOW_NS;
    Stage stage = {store, request.query};
    stage.query.now = 0;

    for (int64_t span = FIRST_SPAN; query->series->len && stage.query.to > from;
         span = MIN(span, recent) * 2) {
        stage.query.from = limit ? MAX(from, MIN(stage.query.to, recent) - span) : from;
        stage.is_oldest = stage.query.from == from;
        g_autoptr(GArray) found = store_retry(try_list, &stage, error);
        if (!found)
            return NULL;
        g_array_append_vals(all, found->data, found->len);
        stage.query.to = limit && all->len >= limit ? from : stage.query.from;
    }
    g_array_sort(all, compare_newest_first);
    if (limit && all->len > limit)
        g_array_set_size(all, limit);
    return g_steal_pointer(&all);
}
