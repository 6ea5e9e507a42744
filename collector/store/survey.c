#include "collector/store/survey.h"

#include "collector/store/covers.h"
#include "collector/store/crowd.h"
#include "lib/profile/units.h"

static bool is_muted(const StoreQuery *query, const Series *series)
{
    return query->muted && g_hash_table_contains(query->muted, series->key);
}

static double factor_of(const Survey *survey, const Series *series)
{
    double own, wanted;
    unit_base(series->type.unit, &own);
    unit_base(survey->type.unit, &wanted);
    return own / wanted;
}

static bool needs_survey(const Survey *survey, const Series *series)
{
    return !series_is_windowed(series) || factor_of(survey, series) != 1;
}

static void divide_series(Survey *survey, const GPtrArray *all)
{
    g_autoptr(GHashTable) pods = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < all->len; i++) {
        char *pod = needs_survey(survey, all->pdata[i]) ? series_pod_key(all->pdata[i]) : NULL;
        if (pod)
            g_hash_table_insert(pods, pod, GUINT_TO_POINTER(i + 1));
    }

    GPtrArray *surveyed = g_ptr_array_new();
    GArray *found = g_array_new(FALSE, FALSE, sizeof(Surveyed));
    for (unsigned i = 0; i < all->len; i++) {
        Series *series = all->pdata[i];
        g_autofree char *key = g_hash_table_size(pods) ? series_pod_key(series) : NULL;
        uint32_t pod = key ? GPOINTER_TO_UINT(g_hash_table_lookup(pods, key)) : 0;
        if (pod || needs_survey(survey, series)) {
            Surveyed own = {{series, .displaced = spans_new()},
                            pod ?: i + 1,
                            pod != 0,
                            factor_of(survey, series)};
            g_array_append_val(found, own);
            g_ptr_array_add(surveyed, series);
        } else if (!is_muted(&survey->query, series)) {
            g_ptr_array_add(survey->plain, series);
        }
    }
    survey->query.series = surveyed;
    survey->series = (Surveyed *)g_array_free(found, FALSE);
}

/* A pod's series seldom has more profiles than this in a window. */
#define MANY_IN_A_WINDOW 4

static bool seems_few(const Survey *survey, const StoreQuery *read, uint32_t most)
{
    for (unsigned i = 0; i < read->series->len; i++)
        if (!survey->series[i].has_pod)
            return false;
    uint64_t windows = (read->to - read->from + COVERS_REACH) / WINDOW_NS;
    return windows * read->series->len * MANY_IN_A_WINDOW <= most;
}

/* Roll-ups stand in only where there are over `most` profiles. */
static bool are_as_wanted(const GArray *rows, bool with_rollups, uint32_t most)
{
    int64_t profiles = 0;
    bool rolled_up = false;
    for (unsigned i = 0; i < rows->len && profiles <= most; i++) {
        const StoredRow *row = &g_array_index(rows, StoredRow, i);
        profiles += row->thinned.to ? 1 : CLAMP(row->count, 0, INT32_MAX);
        rolled_up |= row->span > WINDOW_NS && !row->thinned.to;
    }
    return profiles <= most ? !rolled_up : with_rollups;
}

static bool read_rows(Survey *survey, Store *store, int64_t step, GError **error)
{
    const StoreQuery *query = &survey->query;
    StoreQuery longer = *query, *read = &longer;
    read->to += survey->range.to == query->to ? MAX_HOLD : 0;
    int64_t end = query->now ? MIN(query->to, query->now) : query->to;
    /* How many there are is known only from a read, so the first is a guess at the right one. */
    int64_t rollups_until = end - STORE_MAX_COVER;
    bool with_rollups = !seems_few(survey, read, store->limits.weighed);
    survey->detail = (Detail){step, with_rollups ? rollups_until : 0, COVERS_REACH, true};
    survey->rows = read->series->len ? store->engine->rows(store, read, survey->detail, error)
                                     : g_array_new(FALSE, FALSE, sizeof(StoredRow));
    if (survey->rows && !are_as_wanted(survey->rows, with_rollups, store->limits.weighed)) {
        g_array_unref(survey->rows);
        survey->detail.rollups_until = with_rollups ? 0 : rollups_until;
        survey->rows = store->engine->rows(store, read, survey->detail, error);
    }
    if (!survey->rows)
        return false;

    covers_place(survey->rows, query->series, (Span){query->from, query->to});
    for (unsigned i = survey->rows->len; i-- > 0;) {
        StoredRow *row = &g_array_index(survey->rows, StoredRow, i);
        survey->series[row->place].rival.rows = row;
        survey->series[row->place].rival.row_count++;
    }
    return true;
}

/* Whether the row is the last that its sender has sent, and another is to come. */
static bool awaits_next(const Survey *survey, const StoredRow *row)
{
    const Rival *rival = &survey->series[row->place].rival;
    return (rival->series->is_pooled || row == &rival->rows[rival->row_count - 1]) &&
           !row->replaced && covers_awaits_next(row, survey->query.now);
}

static int64_t newest_end(const Survey *survey)
{
    int64_t newest = 0;
    for (unsigned i = 0; i < survey->rows->len; i++)
        newest = MAX(newest, g_array_index(survey->rows, StoredRow, i).cover.to);
    return MIN(newest, survey->query.now);
}

/* Pods report in turn, so near the present only some have. The others' last snapshots are held for
 * as long as the newest. */
static void hold_latest(Survey *survey)
{
    int64_t newest = newest_end(survey);
    newest = newest > survey->query.from ? newest : survey->query.now;
    for (unsigned i = 0; i < survey->rows->len; i++) {
        StoredRow *row = &g_array_index(survey->rows, StoredRow, i);
        if (awaits_next(survey, row))
            row->cover.to = MAX(row->cover.to, newest);
    }
}

/* The same for sums, but only in rates, and only in a range that reaches the present. */
static void expect_latest(Survey *survey)
{
    const StoreQuery *query = &survey->query;
    int64_t sealed = query->now - query->now % WINDOW_NS;
    bool has_agents = survey->plain->len;
    for (unsigned i = 0; i < query->series->len; i++)
        has_agents |= series_is_windowed(query->series->pdata[i]);
    int64_t newest = MAX(newest_end(survey), has_agents ? sealed : 0);
    for (unsigned i = 0; query->to >= sealed && i < survey->rows->len; i++) {
        const StoredRow *row = &g_array_index(survey->rows, StoredRow, i);
        Surveyed *series = &survey->series[row->place];
        if (!awaits_next(survey, row) || series->has_rivals ||
            series_is_windowed(series->rival.series) || is_muted(query, series->rival.series))
            continue;
        series->expects_more = true;
        survey->reported = newest;
    }
}

static bool choose_sources(Survey *survey, Store *store, GError **error)
{
    g_autoptr(GHashTable) by_pod =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) pods = g_ptr_array_new();
    for (unsigned i = 0; i < survey->query.series->len; i++) {
        void *number = GUINT_TO_POINTER(survey->series[i].pod);
        GPtrArray *pod = g_hash_table_lookup(by_pod, number);
        if (!pod) {
            g_hash_table_insert(by_pod, number, pod = g_ptr_array_new());
            g_ptr_array_add(pods, pod);
        }
        g_ptr_array_add(pod, &survey->series[i].rival);
    }

    g_autoptr(GPtrArray) rivals = g_ptr_array_new();
    for (unsigned i = 0; i < pods->len; i++)
        if (sources_compete(pods->pdata[i]))
            g_ptr_array_extend(rivals, pods->pdata[i], NULL, NULL);
    StoreQuery judged = survey->query, *query = &judged;
    judged.selector = judged.whole ?: judged.selector;
    if (!sources_judge_names(store, query, survey->detail, rivals, error) ||
        !sources_judge_samples(store, query, survey->detail, rivals, error))
        return false;
    for (unsigned i = 0; i < rivals->len; i++) {
        Surveyed *series = rivals->pdata[i];
        series->has_rivals = true;
        series->rival.nameless &= !query->muted_first || !is_muted(query, series->rival.series);
    }
    for (unsigned i = 0; i < pods->len; i++)
        if (sources_compete(pods->pdata[i]))
            sources_choose(pods->pdata[i], &survey->query);
    return true;
}

static const Span *parts_of(const Survey *survey, const StoredRow *row)
{
    return (const Span *)survey->parts->data + row->first_part;
}

static void cut_parts(Survey *survey, Surveyed *series)
{
    const Rival *rival = &series->rival;
    bool muted = is_muted(&survey->query, rival->series);
    series->is_intact = series->factor == 1 && !muted;
    unsigned first = survey->parts->len;
    for (StoredRow *row = rival->rows; !muted && row && row < rival->rows + rival->row_count;
         row++) {
        Span inside = span_within(row->cover, survey->range);
        row->first_part = survey->parts->len;
        if (span_length(inside))
            spans_subtract(inside, rival->displaced, survey->parts);
        row->parts = survey->parts->len - row->first_part;
        series->is_intact &= !spans_length(rival->displaced, inside);
        for (unsigned i = 0; i < row->parts; i++)
            spans_add(survey->covered, parts_of(survey, row)[i]);
    }
    if (survey->type.kind == TYPE_SNAPSHOT && survey->parts->len > first &&
        !rival->series->is_pooled)
        series->overlaps =
            overlaps_new(&g_array_index(survey->parts, Span, first), survey->parts->len - first);
}

static void add_weight(void *row, uint32_t step, double weight)
{
    ((StoredRow *)row)->weight += weight;
}

Survey *survey_new(Store *store, const StoreQuery *query, int64_t step, GError **error)
{
    ProfileType type = ((const Series *)query->series->pdata[0])->type;
    type.unit = query->unit ?: type.unit;
    g_autoptr(Survey) survey = g_new(Survey, 1);
    *survey = (Survey){
        .type = type,
        .range = {query->from, query->ends_now && type.kind == TYPE_SUM ? INT64_MAX : query->to},
        .plain = g_ptr_array_new(),
        .query = *query,
        .parts = spans_new(),
        .covered = spans_new(),
    };
    divide_series(survey, query->series);
    if (!read_rows(survey, store, step, error))
        return NULL;
    if (type.kind == TYPE_SNAPSHOT)
        hold_latest(survey);
    if (query->one_source && !choose_sources(survey, store, error))
        return NULL;
    if (type.kind == TYPE_SUM)
        expect_latest(survey);

    for (unsigned i = 0; i < survey->query.series->len; i++)
        cut_parts(survey, &survey->series[i]);
    if (query->covered)
        spans_add_all(survey->covered, query->covered);
    spans_settle(survey->covered);
    g_auto(SurveySteps) whole = survey_steps(survey, 0);
    for (unsigned i = 0; i < survey->rows->len; i++) {
        StoredRow *row = &g_array_index(survey->rows, StoredRow, i);
        survey_spread(survey, &whole, row, add_weight, row);
    }
    return g_steal_pointer(&survey);
}

void survey_free(Survey *survey)
{
    for (unsigned i = 0; i < survey->query.series->len; i++) {
        g_array_unref(survey->series[i].rival.displaced);
        g_clear_pointer(&survey->series[i].overlaps, overlaps_free);
    }
    g_free(survey->series);
    g_ptr_array_unref((GPtrArray *)survey->query.series);
    g_ptr_array_unref(survey->plain);
    g_clear_pointer(&survey->rows, g_array_unref);
    g_array_unref(survey->parts);
    g_array_unref(survey->covered);
    g_free(survey);
}

/* The last step goes on to the end of the range. */
static Span span_of_step(const Survey *survey, const SurveySteps *steps, uint32_t number)
{
    int64_t from = survey->range.from + number * steps->step;
    return (Span){from, number + 1 < steps->count ? from + steps->step : survey->range.to};
}

SurveySteps survey_steps(const Survey *survey, int64_t step)
{
    SurveySteps steps = {step, store_step_count(&survey->query, step)};
    if (survey->type.kind == TYPE_SUM)
        return steps;
    steps.covered = g_rc_box_alloc(MAX(steps.count, 1) * sizeof *steps.covered);
    for (uint32_t i = 0; i < steps.count; i++)
        steps.covered[i] = spans_length(survey->covered, span_of_step(survey, &steps, i));
    return steps;
}

void survey_steps_clear(SurveySteps *steps)
{
    g_clear_pointer(&steps->covered, g_rc_box_release);
}

/* A roll-up of snapshots is their sum. In a pooled series, several were held at a time. */
static double held_share(const Surveyed *series, const StoredRow *row)
{
    bool side_by_side = series->rival.series->is_pooled && row->count > 1 && row->active;
    return (side_by_side ? (double)row->active / (double)span_length(row->cover) : 1) /
           (double)MAX(row->count, 1);
}

static void spread_part(const Survey *survey, const SurveySteps *steps, const StoredRow *row,
                        Span rest, SurveyVisit *visit, void *data)
{
    const Surveyed *series = &survey->series[row->place];
    uint32_t step =
        steps->step ? MIN((rest.from - survey->range.from) / steps->step, (int64_t)steps->count - 1)
                    : 0;
    for (; rest.from < rest.to; step++) {
        Span part = span_within(rest, span_of_step(survey, steps, step));
        double share = steps->covered ? overlaps_length(series->overlaps, part) /
                                            (double)steps->covered[step] * held_share(series, row)
                                      : (double)span_length(part) / (double)span_length(row->cover);
        visit(data, step, share * series->factor);
        rest.from = part.to;
    }
}

void survey_spread(const Survey *survey, const SurveySteps *steps, const StoredRow *row,
                   SurveyVisit *visit, void *data)
{
    for (unsigned i = 0; i < row->parts; i++)
        spread_part(survey, steps, row, parts_of(survey, row)[i], visit, data);
}

/* Of a sum: the time that the row's sender has yet to report, and others have. */
static Span expected_after(const Survey *survey, const StoredRow *row)
{
    return span_within((Span){row->cover.to, survey->reported}, survey->range);
}

bool survey_expects_more(const Survey *survey, const StoredRow *row)
{
    return survey->series[row->place].expects_more && awaits_next(survey, row) &&
           span_length(expected_after(survey, row));
}

void survey_spread_expected(const Survey *survey, const SurveySteps *steps, const StoredRow *row,
                            SurveyVisit *visit, void *data)
{
    if (survey_expects_more(survey, row))
        spread_part(survey, steps, row, expected_after(survey, row), visit, data);
}

/* Whether the row's own `active` tells its pod time, instead of the moments that it covers. That is
 * so for a file that holds several pods' work or states no duration, and for sums of no pod, which
 * may come from any number of processes, and for a thinned row with long gaps in it. */
static bool states_pod_time(const Survey *survey, const StoredRow *row)
{
    if (row->active && row->active < span_length(row->thinned) / 10 * 9)
        return true;
    if (survey->type.kind == TYPE_SNAPSHOT)
        return !row->span && row->active && row->end > row->start &&
               row->active != row->end - row->start;
    bool has_pod = survey->series[row->place].has_pod;
    return row->span ? !has_pod && row->active : !has_pod || row->active != span_length(row->cover);
}

/* An agent's first and last windows of a pod are partly outside its life, and two of its runs may
 * share one. */
static Span lifetime_in(const Rival *rival, const StoredRow *row)
{
    if (row->span != WINDOW_NS || !series_is_windowed(rival->series))
        return row->cover;
    const StoredRow *first = row, *end = rival->rows + rival->row_count;
    while (first > rival->rows && first[-1].start == row->start)
        first--;
    int64_t active = 0;
    for (const StoredRow *each = first; each < end && each->start == row->start; each++)
        active = MIN(add_saturating(active, each->active), WINDOW_NS);
    bool goes_on = first > rival->rows && first[-1].cover.to >= row->cover.from;
    return goes_on ? (Span){row->cover.from, row->cover.from + active}
                   : (Span){row->cover.to - active, row->cover.to};
}

static void add_times(const Survey *survey, const Surveyed *series, GArray *alive, GArray *covered,
                      SurveyTimes *times)
{
    const Rival *rival = &series->rival;
    for (unsigned r = 0; r < rival->row_count; r++) {
        const StoredRow *row = &rival->rows[r];
        double stated = 0;
        for (unsigned i = 0; i < row->parts; i++) {
            Span part = parts_of(survey, row)[i];
            spans_add(covered, part);
            if (states_pod_time(survey, row))
                stated += overlaps_length(series->overlaps, part) / (double)span_length(row->cover);
            else
                spans_add(alive, span_within(part, lifetime_in(rival, row)));
            if (!series_is_windowed(rival->series))
                times->until = MAX(times->until, part.to);
        }
        int64_t active = MAX(row->active, 0);
        times->pod_time = add_saturating(
            times->pod_time, stated < 1 ? (int64_t)(stated * (double)active + 0.5) : active);
    }
}

/* Whether each row of the series is another pod's, or another process's. */
static bool is_crowd(const Surveyed *series)
{
    const Series *own = series->rival.series;
    return own->is_pooled &&
           (!series->has_pod || g_str_equal(labels_get(own->labels, "pod"), DROPPED_VALUE));
}

static void add_crowd_times(const Survey *survey, const Surveyed *series, Crowd *crowd,
                            GArray *covered, SurveyTimes *times)
{
    const Rival *rival = &series->rival;
    for (unsigned r = 0; r < rival->row_count; r++) {
        const StoredRow *row = &rival->rows[r];
        bool is_one =
            row->active <= 0 || (survey->type.kind == TYPE_SNAPSHOT && row->span == WINDOW_NS);
        double pods = is_one ? 1 : (double)row->active / (double)span_length(row->cover);
        for (unsigned i = 0; i < row->parts; i++) {
            Span part = parts_of(survey, row)[i];
            spans_add(covered, part);
            crowd_add(crowd, labels_get(rival->series->labels, "container"), part, pods);
            if (!series_is_windowed(rival->series))
                times->until = MAX(times->until, part.to);
        }
    }
}

static int compare_pods(const void *a, const void *b, void *data)
{
    const Surveyed *series = data;
    uint32_t left = series[*(const uint32_t *)a].pod, right = series[*(const uint32_t *)b].pod;
    return (left > right) - (left < right);
}

SurveyTimes survey_times(const Survey *survey, GArray *places, GArray *covered)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t i = 0; !places && i < survey->query.series->len; i++)
        g_array_append_val(all, i);
    places = places ?: all;
    g_array_sort_with_data(places, compare_pods, survey->series);

    SurveyTimes times = {0};
    g_autoptr(Crowd) crowd = crowd_new();
    g_autoptr(GArray) alive = spans_new();
    for (unsigned i = 0; i < places->len; i++) {
        const uint32_t *place = &g_array_index(places, uint32_t, i);
        if (is_crowd(&survey->series[*place]))
            add_crowd_times(survey, &survey->series[*place], crowd, covered, &times);
        else
            add_times(survey, &survey->series[*place], alive, covered, &times);
        if (i + 1 < places->len && !compare_pods(place, place + 1, survey->series))
            continue;
        spans_settle(alive);
        times.pod_time = add_saturating(times.pod_time, spans_length(alive, survey->range));
        g_array_set_size(alive, 0);
        times.pod_time = add_saturating(times.pod_time, crowd_take_time(crowd));
    }
    spans_settle(covered);
    return times;
}
