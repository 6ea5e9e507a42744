/* SelectSeries. The store groups by one label, so each further label takes a read for each value of
 * the labels before it. */
#include "collector/grafana/dialect.h"
#include "collector/grafana/querier.h"
#include "collector/grafana/steps.h"
#include "collector/query/resolve.h"
#include "lib/base/reserve.h"
#include "lib/net/server/connect.h"

#define MAX_GROUP_LABELS 8
#define MAX_READS 256
#define MAX_ANSWER_POINTS 250000

typedef struct {
    const StoreLine *totals;
    json_t *labels;
    double sum;
} Line;

typedef struct {
    Store *store;
    const Pyro__SeriesRequest *request;
    PlotSteps steps;
    GPtrArray *reads; /* what the store returned, which the lines borrow from */
    GArray *lines;    /* of Line */
} Plot;

static void line_clear(void *line)
{
    json_decref(((Line *)line)->labels);
}

static bool plot_level(Plot *plot, const StoreQuery *query, size_t level, json_t *labels,
                       GError **error);

static bool plot_value(Plot *plot, const StoreQuery *query, size_t level, const StoreLine *line,
                       json_t *labels, GError **error)
{
    if (!store_check_whole(plot->store, query, error))
        return false;
    g_autoptr(Selector) selector = selector_copy(query->selector);
    selector_add_equal(selector, dialect_label(plot->request->group_by[level]), line->value);
    g_autoptr(GHashTable) muted = g_hash_table_new(series_key_hash, g_str_equal);
    g_autoptr(GPtrArray) series =
        series_narrow(query->series, line->series, query->one_source ? muted : NULL);
    StoreQuery narrower = *query;
    narrower.selector = selector;
    narrower.whole = plot->steps.selection->query.selector;
    narrower.series = series;
    narrower.muted = muted;
    return plot_level(plot, &narrower, level + 1, labels, error);
}

static void add_line(Plot *plot, const StoreLine *totals, json_t *labels)
{
    Line line = {totals, labels,
                 totals->held ? totals->alone * (double)totals->covered : totals->total};
    /* The store also has a line for a pod with no sample of the earlier labels' values. */
    if (line.sum == 0 && plot->request->n_group_by > 1)
        return;
    json_incref(labels);
    g_array_append_val(plot->lines, line);
}

/* `labels` are the values chosen for the labels before `level`. */
static bool plot_level(Plot *plot, const StoreQuery *query, size_t level, json_t *labels,
                       GError **error)
{
    const Pyro__SeriesRequest *request = plot->request;
    int64_t points = plot->lines->len * ((query->to - query->from) / plot->steps.read);
    if (plot->reads->len == MAX_READS || points > STORE_MAX_POINTS)
        return fail_with(error, KILN_ERROR_LIMIT,
                         "past the limit of %d groups, or of %d points, before the last label of "
                         "group_by; select less, or put the label with most values last",
                         MAX_READS, STORE_MAX_POINTS);
    const char *name = request->n_group_by ? request->group_by[level] : NULL;
    bool is_last = level + 1 >= request->n_group_by;
    bool tells_held = !level && plot->steps.selection->type.kind == TYPE_SNAPSHOT;
    StoreGrouping grouping = {
        is_last || tells_held ? plot->steps.read : 0, name ? dialect_label(name) : NULL, false,
        request->stack_trace_selector ? call_site_matches : NULL, request->stack_trace_selector};
    GPtrArray *read = store_totals(plot->store, query, &grouping, error);
    if (!read)
        return false;
    g_ptr_array_add(plot->reads, read);
    if (tells_held && read->len)
        plot->steps.held = ((const StoreLine *)read->pdata[0])->held;

    for (unsigned i = 0; i < read->len; i++) {
        const StoreLine *totals = read->pdata[i];
        g_autoptr(json_t) chosen = json_copy(labels);
        if (name && *totals->value)
            json_array_append_new(chosen, json_pack("{s:o, s:o}", "name", json_text(name), "value",
                                                    json_text(totals->value)));
        if (is_last)
            add_line(plot, totals, chosen);
        else if (!plot_value(plot, query, level, totals, chosen, error))
            return false;
    }
    return true;
}

static int heaviest_first(const void *a, const void *b)
{
    double left = ((const Line *)a)->sum, right = ((const Line *)b)->sum;
    return (left < right) - (left > right);
}

/* As in Pyroscope, a point has the time at which its step ends. */
static json_t *points_json(const Plot *plot, const StoreLine *line, const StoreQuery *query)
{
    json_t *points = json_array();
    for (int64_t start = query->from, end; start < query->to; start = end) {
        double value;
        end = start + MIN(plot->steps.shown, query->to - start);
        if (plot_steps_value(&plot->steps, line, start, end, &value))
            json_array_append_new(points, json_pack("{s:f, s:o}", "value", value, "timestamp",
                                                    connect_int64(end / NS_PER_MS)));
    }
    return points;
}

static json_t *plot_json(Plot *plot, const StoreQuery *query, GError **error)
{
    g_array_sort(plot->lines, heaviest_first);
    if (plot->request->limit > 0 && plot->request->limit < plot->lines->len)
        g_array_set_size(plot->lines, plot->request->limit);
    g_autoptr(json_t) series = json_array();
    size_t count = 0;
    for (unsigned i = 0; i < plot->lines->len && memory_reserve(0, NULL); i++) {
        const Line *line = &g_array_index(plot->lines, Line, i);
        json_t *points = points_json(plot, line->totals, query);
        count += json_array_size(points);
        json_array_append_new(series,
                              json_pack("{s:O, s:o}", "labels", line->labels, "points", points));
        if (count > MAX_ANSWER_POINTS) {
            fail_with(error, KILN_ERROR_LIMIT,
                      "past the limit of %d points; set a limit, or select less",
                      MAX_ANSWER_POINTS);
            return NULL;
        }
    }
    return json_pack("{s:O}", "series", series);
}

static bool check_request(const Pyro__SeriesRequest *request, TypeKind kind, GError **error)
{
    if (request->aggregation && kind == TYPE_SUM)
        return fail_with(error, KILN_ERROR_USAGE,
                         "aggregation: this type adds up, and has no average");
    return request->n_group_by <= MAX_GROUP_LABELS ||
           fail_with(error, KILN_ERROR_LIMIT, "group_by: past the limit of %d labels",
                     MAX_GROUP_LABELS);
}

static json_t *select_series(const QueryContext *context, const void *message, GError **error)
{
    const Pyro__SeriesRequest *request = message;
    g_auto(Question) question = {0};
    if (!question_read(&question, context, request->profile_typeid, request->label_selector,
                       request->start, request->end, error))
        return NULL;
    g_autoptr(Selection) selection = selection_resolve(context, &question.search, error);
    if (!selection || !check_request(request, selection->type.kind, error))
        return NULL;

    g_autoptr(GPtrArray) reads = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(Line));
    g_array_set_clear_func(lines, line_clear);
    g_autoptr(json_t) no_labels = json_array();
    Plot plot = {context->store, request, plot_steps_choose(selection, request->step), reads,
                 lines};
    if (selection->series->len && (!question_check_unit(&question, selection->type.unit, error) ||
                                   !plot_level(&plot, &selection->query, 0, no_labels, error)))
        return NULL;
    return selector_check(selection->selector, error) ? plot_json(&plot, &selection->query, error)
                                                      : NULL;
}

const QuerierMethod QUERIER_SELECT_SERIES = {&pyro__series_request__descriptor,
                                             &pyro__series_response__descriptor, select_series};
