/* Totals by step and label: the engine's own for what counts whole, and the survey's rows spread
 * over the steps that they cover. */
#include "collector/store/grouping.h"
#include "collector/store/parts.h"
#include "collector/store/store.h"

typedef struct {
    Store *store;
    const StoreQuery *query; /* or its part that is being read */
    const StoreGrouping *grouping;

    GPtrArray *lines;    /* of StoreLine */
    GHashTable *by_key;  /* to StoreLine */
    GHashTable *covered; /* a line of snapshots, to its array of Span */
    GError *error;

    /* For the present part. */
    Survey *survey;
    SurveySteps steps;
    GHashTable *own;    /* a series, to the line of its own labels */
    GHashTable *active; /* a series that needs no survey, to its nanoseconds */

    /* What the engine is reading. */
    const GPtrArray *series;
    GPtrArray *rows;
} Totals;

static void free_store_line(void *data)
{
    StoreLine *line = data;
    g_free(line->value);
    g_free(line->namespace);
    g_free(line->totals);
    g_free(line->present);
    g_hash_table_unref(line->series);
    g_clear_pointer(&line->held, g_rc_box_release);
    g_free(line);
}

static StoreLine *add_line(Totals *totals, const char *value, const char *namespace,
                           const char *key)
{
    unsigned steps = totals->steps.count;
    if (totals->error || !store_check_points(steps, totals->lines->len + 1, &totals->error))
        return NULL;
    StoreLine added = {g_strdup(value),
                       g_strdup(namespace),
                       steps,
                       g_new0(double, steps),
                       g_new0(bool, steps),
                       g_hash_table_new(NULL, NULL),
                       totals->steps.covered ? g_rc_box_acquire(totals->steps.covered) : NULL};
    StoreLine *line = g_memdup2(&added, sizeof added);
    g_ptr_array_add(totals->lines, line);
    g_hash_table_insert(totals->by_key, g_strdup(key), line);
    return line;
}

/* NULL past the limit. */
static StoreLine *line_for(Totals *totals, Series *series, const char *label)
{
    StoreLine *line = label ? NULL : g_hash_table_lookup(totals->own, series);
    if (line)
        return line;

    const char *value = label ?: grouping_own_value(totals->grouping, series);
    const char *namespace = grouping_namespace(totals->grouping, series);
    g_autofree char *key = grouping_line_key(totals->grouping, series, value);
    line = g_hash_table_lookup(totals->by_key, key) ?: add_line(totals, value, namespace, key);
    if (!line)
        return NULL;
    g_hash_table_add(line->series, series);
    if (!label)
        g_hash_table_insert(totals->own, series, line);
    return line;
}

static void add_to_step(void *data, uint32_t place, uint32_t step, const char *label, double sum)
{
    Totals *totals = data;
    StoreLine *line = line_for(totals, totals->series->pdata[place], label);
    if (!line || step == NO_STEP)
        return;
    line->present[step] = true;
    line->totals[step] += sum;
    line->total += sum;
}

static void note_active(void *data, uint32_t place, int64_t active)
{
    Totals *totals = data;
    void *series = totals->series->pdata[place];
    int64_t before = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(totals->active, series));
    if (totals->series == totals->survey->plain)
        g_hash_table_insert(totals->active, series,
                            GSIZE_TO_POINTER(add_saturating(before, MAX(active, 0))));
}

static bool add_windows(Totals *totals, const GPtrArray *series, GError **error)
{
    StoreQuery query = *totals->query;
    query.series = totals->series = series;
    return !series->len ||
           totals->store->engine->totals(totals->store, &query, totals->grouping, NULL,
                                         (TotalsSink){add_to_step, note_active, totals}, error);
}

typedef struct {
    StoreLine *line;
    double sum;
} Spread;

static void add_part(void *data, uint32_t step, double weight)
{
    Spread *spread = data;
    spread->line->present[step] = true;
    spread->line->totals[step] += spread->sum * weight;
}

static void add_expected(void *data, uint32_t step, double weight)
{
    Spread *spread = data;
    add_part(spread, step, weight);
    spread->line->expected += spread->sum * weight;
}

static void spread_row(Totals *totals, const StoredRow *row, const char *label, double sum)
{
    Spread spread = {line_for(totals, totals->survey->query.series->pdata[row->place], label), sum};
    if (!spread.line)
        return;
    spread.line->total += sum * row->weight;
    survey_spread(totals->survey, &totals->steps, row, add_part, &spread);
    survey_spread_expected(totals->survey, &totals->steps, row, add_expected, &spread);
}

static void add_to_row(void *data, uint32_t place, uint32_t row, const char *label, double sum)
{
    Totals *totals = data;
    spread_row(totals, totals->rows->pdata[row], label, sum);
}

static bool needs_samples(const Totals *totals, const Series *series)
{
    return totals->grouping->keep || series_is_filtered(series, totals->query->selector) ||
           grouping_is_by_sample(totals->grouping, series);
}

static bool add_surveyed(Totals *totals, GError **error)
{
    const Survey *survey = totals->survey;
    g_autoptr(GPtrArray) windowed = g_ptr_array_new();
    g_autoptr(GPtrArray) rows = totals->rows = g_ptr_array_new();
    for (unsigned i = 0; i < survey->query.series->len; i++) {
        const Rival *own = &survey->series[i].rival;
        if (survey_leaves_to_engine(&survey->series[i])) {
            g_ptr_array_add(windowed, (Series *)own->series);
            continue;
        }
        bool by_samples = needs_samples(totals, own->series);
        for (unsigned r = 0; r < own->row_count; r++) {
            bool counts = own->rows[r].parts || survey_expects_more(survey, &own->rows[r]);
            if (counts && by_samples)
                g_ptr_array_add(rows, &own->rows[r]);
            else if (counts)
                spread_row(totals, &own->rows[r], NULL, own->rows[r].total);
        }
    }
    return add_windows(totals, windowed, error) &&
           (!rows->len ||
            totals->store->engine->totals(totals->store, &survey->query, totals->grouping,
                                          &(RowSet){survey->detail, rows},
                                          (TotalsSink){add_to_row, .data = totals}, error));
}

/* `places` maps a surveyed series to its place + 1. */
static void set_times(const Totals *totals, StoreLine *line, GHashTable *places)
{
    g_autoptr(GPtrArray) plain = g_ptr_array_new();
    g_autoptr(GArray) active = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GArray) surveyed = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, line->series);
    for (void *series; g_hash_table_iter_next(&iterator, &series, NULL);) {
        uint32_t place = GPOINTER_TO_UINT(g_hash_table_lookup(places, series));
        int64_t time = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(totals->active, series));
        if (place--) {
            g_array_append_val(surveyed, place);
        } else {
            g_ptr_array_add(plain, series);
            g_array_append_val(active, time);
        }
    }

    const Survey *survey = totals->survey;
    GArray *earlier = g_hash_table_lookup(totals->covered, line);
    g_autoptr(GArray) covered = earlier ? g_array_ref(earlier) : spans_new();
    SurveyTimes times = survey_times(survey, surveyed, covered);
    line->pod_time = add_saturating(
        line->pod_time,
        add_saturating(series_pod_time(plain, (int64_t *)active->data), times.pod_time));
    line->until = MAX(line->until, times.until);
    line->reported = MAX(line->reported, survey->reported);
    line->alone = line->total;
    if (survey->type.kind == TYPE_SUM)
        return;
    line->covered = spans_length(covered, survey->range);
    line->alone *= (double)spans_length(survey->covered, survey->range) / (double)line->covered;
    if (totals->query->services)
        g_hash_table_insert(totals->covered, line, g_steal_pointer(&covered));
}

static void set_all_times(const Totals *totals)
{
    const GPtrArray *surveyed = totals->survey->query.series;
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < surveyed->len; i++)
        g_hash_table_insert(places, surveyed->pdata[i], GUINT_TO_POINTER(i + 1));
    for (unsigned i = 0; i < totals->lines->len; i++) {
        StoreLine *line = totals->lines->pdata[i];
        if (g_hash_table_size(line->series))
            set_times(totals, line, places);
        if (totals->query->services)
            g_hash_table_remove_all(line->series);
    }
}

static bool add_up_part(void *data, const StoreQuery *part, Survey *survey, GError **error)
{
    Totals *totals = data;
    totals->query = part;
    totals->survey = survey;
    g_auto(SurveySteps) steps = totals->steps = survey_steps(survey, totals->grouping->step);
    g_autoptr(GHashTable) own = totals->own = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) active = totals->active = g_hash_table_new(NULL, NULL);

    bool read = add_windows(totals, survey->plain, error) && add_surveyed(totals, error) &&
                totals->store->engine->warn_of_losses(totals->store, part, error);
    if (totals->error)
        g_propagate_error(read ? error : NULL, totals->error);
    if (!read || totals->error)
        return false;
    set_all_times(totals);
    return true;
}

static void *try_totals(void *data, GError **error)
{
    Totals totals = *(const Totals *)data;
    g_autoptr(GPtrArray) lines = totals.lines = g_ptr_array_new_with_free_func(free_store_line);
    g_autoptr(GHashTable) by_key = totals.by_key =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) covered = totals.covered =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return parts_survey(totals.store, totals.query, totals.grouping->step, add_up_part, &totals,
                        error)
               ? g_steal_pointer(&lines)
               : NULL;
}

static int compare_lines(const void *a, const void *b)
{
    const StoreLine *left = *(StoreLine *const *)a, *right = *(StoreLine *const *)b;
    return strcmp(left->value, right->value) ?: g_strcmp0(left->namespace, right->namespace);
}

GPtrArray *store_totals(Store *store, const StoreQuery *query, const StoreGrouping *grouping,
                        GError **error)
{
    if (grouping->step < 0 || grouping->step % WINDOW_NS) {
        fail_with(error, KILN_ERROR_USAGE, "a step must be a multiple of %ds", WINDOW_SECONDS);
        return NULL;
    }
    g_auto(StoreRequest) request = store_request(query);
    if (!store_check_points(store_step_count(&request.query, grouping->step), 1, error))
        return NULL;
    GPtrArray *lines =
        query->series->len
            ? store_retry(try_totals, &(Totals){store, &request.query, grouping}, error)
            : g_ptr_array_new();
    if (lines)
        g_ptr_array_sort(lines, compare_lines);
    return lines;
}
