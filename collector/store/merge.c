/* Merges: the engine adds up what counts whole, and the other rows are blended by their weights. */
#include <math.h>

#include "collector/store/blend.h"
#include "collector/store/parts.h"
#include "collector/store/store.h"

typedef struct {
    Store *store;
    const StoreQuery *query; /* or its part that is being read */
    int64_t step;

    StackTable *table;
    Hasher *hasher;     /* of `table` */
    Profile **profiles; /* by step; NULL for one that nothing covers */
    Blend **blends;     /* by step */
    uint64_t blend_size;

    /* For the present part. */
    int thinnings; /* the store's, before the survey */
    Survey *survey;
    SurveySteps steps;
    GPtrArray *blended; /* of StoredRow */
    Sample sample;      /* that is being spread, with `value` */
    long double value;
    const StoredRow *row;
} Merge;

static Profile *profile_of(Merge *merge, uint32_t step, Span time)
{
    Profile *profile = merge->profiles[step];
    if (!profile) {
        profile = merge->profiles[step] = profile_new(merge->survey->type, merge->table);
        profile->from = time.from;
    }
    profile->from = MIN(profile->from, time.from);
    profile->to = MAX(profile->to, time.to);
    return profile;
}

/* Adds the series' windows that start before `to`. */
static bool add_windows(Merge *merge, const GPtrArray *series, int64_t to, GError **error)
{
    StoreQuery query = *merge->query;
    query.series = series;
    query.to = to;
    if (!series->len || to <= query.from)
        return true;
    g_autoptr(GPtrArray) sums =
        merge->store->engine->merge(merge->store, &query, merge->step, merge->table, error);
    for (unsigned i = 0; sums && i < sums->len; i++) {
        Profile *sum = sums->pdata[i];
        Profile *profile =
            profile_of(merge, merge->step ? (sum->from - query.from) / merge->step : 0,
                       (Span){sum->from, sum->to});
        if (series == merge->survey->plain)
            profile->pod_time = add_saturating(profile->pod_time, sum->pod_time);
        GArray *earlier = profile->samples;
        profile->samples = g_array_append_vals(sum->samples, earlier->data, earlier->len);
        sum->samples = earlier;
    }
    return sums;
}

/* Whether the row is of a pushed or scraped sum that the engine could add up. */
static bool may_be_in_body(const Merge *merge, const StoredRow *row)
{
    const Surveyed *series = &merge->survey->series[row->place];
    return !merge->step && merge->survey->type.kind == TYPE_SUM && series->is_intact &&
           !survey_leaves_to_engine(series) && row->span && row->start >= merge->query->from;
}

/* The time up to which all such rows count whole. It splits no roll-up. */
static int64_t find_end_of_body(const Merge *merge)
{
    const GArray *rows = merge->survey->rows;
    int64_t end = merge->query->to;
    for (int64_t before = 0; before != end;) {
        before = end;
        for (unsigned i = 0; i < rows->len; i++) {
            const StoredRow *row = &g_array_index(rows, StoredRow, i);
            if (may_be_in_body(merge, row) && (row->weight != 1 || row->start + row->span > end))
                end = MIN(end, row->start);
        }
    }
    return end;
}

/* Leaves in `blended` the rows that the engine cannot add up. */
static bool add_whole_rows(Merge *merge, GError **error)
{
    const Survey *survey = merge->survey;
    int64_t end = find_end_of_body(merge);
    g_autoptr(GPtrArray) windowed = g_ptr_array_new();
    g_autoptr(GPtrArray) body = g_ptr_array_new();
    for (unsigned i = 0; i < survey->query.series->len; i++) {
        const Rival *own = &survey->series[i].rival;
        if (survey_leaves_to_engine(&survey->series[i])) {
            g_ptr_array_add(windowed, (Series *)own->series);
            continue;
        }
        bool in_body = false;
        for (unsigned r = 0; r < own->row_count; r++) {
            if (may_be_in_body(merge, &own->rows[r]) && own->rows[r].start < end)
                in_body = true;
            else if (own->rows[r].parts)
                g_ptr_array_add(merge->blended, &own->rows[r]);
        }
        if (in_body)
            g_ptr_array_add(body, (Series *)own->series);
    }
    return add_windows(merge, survey->plain, merge->query->to, error) &&
           add_windows(merge, windowed, merge->query->to, error) &&
           add_windows(merge, body, end, error) &&
           (!body->len || merge->thinnings == g_atomic_int_get(&merge->store->thinnings) ||
            fail_with(error, KILN_ERROR_CONFLICT, "rows were thinned during the read"));
}

/* How many of the sample's units fall in the step, were they evenly spaced over its row's time.
 * Each step is worked out alone, yet they add up to the sample: rounding each would lose a count of
 * 2 that is spread over six. Stacks differ in phase, so that a step's total stays even. */
static long double whole_units_in_step(const Merge *merge, uint32_t step, double weight)
{
    Span cover = merge->row->cover;
    int64_t elapsed = MAX(merge->query->from + step * merge->step - cover.from, 0);
    long double before = merge->value * merge->survey->series[merge->row->place].factor *
                         (long double)elapsed / (long double)span_length(cover);
    before +=
        ((long double)(hasher_stack(merge->hasher, merge->sample.stack) % 1000) + 0.5L) / 1000;
    return floorl(before + merge->value * weight) - floorl(before);
}

static void add_to_step(void *data, uint32_t step, double weight)
{
    Merge *merge = data;
    long double value =
        merge->step ? whole_units_in_step(merge, step, weight) : merge->value * weight;
    if (!merge->blends[step])
        merge->blends[step] = blend_new(!merge->step && !merge->query->keep_sample_labels);
    if (merge->blend_size <= merge->store->limits.merged_samples)
        merge->blend_size +=
            blend_add(merge->blends[step], merge->sample.stack, merge->sample.labels, value);
}

static void add_sample(void *data, uint32_t row, StackId stack, LabelSetId labels,
                       long double value)
{
    Merge *merge = data;
    merge->sample = (Sample){stack, labels};
    merge->value = value;
    merge->row = merge->step ? merge->blended->pdata[row] : NULL;
    if (merge->row)
        survey_spread(merge->survey, &merge->steps, merge->row, add_to_step, merge);
    else
        add_to_step(merge, 0, 1);
}

static void note_step(void *data, uint32_t step, double weight)
{
    Merge *merge = data;
    int64_t from = merge->query->from + step * merge->step;
    profile_of(merge, step, (Span){from, from + merge->step});
}

static bool blend_rows(Merge *merge, GError **error)
{
    for (unsigned i = 0; merge->step && i < merge->blended->len; i++) {
        StoredRow *row = merge->blended->pdata[i];
        survey_spread(merge->survey, &merge->steps, row, note_step, merge);
        row->weight = 1;
    }
    const Survey *survey = merge->survey;
    SampleSink sink = {merge->table, merge->step != 0, add_sample, merge};
    return !merge->blended->len ||
           (merge->store->engine->samples(merge->store, &survey->query,
                                          (RowSet){survey->detail, merge->blended}, sink, error) &&
            store_check_merged(&merge->store->limits, merge->blend_size, error));
}

/* Of the one step. */
static void add_times(Merge *merge)
{
    const Survey *survey = merge->survey;
    Profile *profile = NULL;
    for (unsigned i = 0; i < survey->rows->len; i++) {
        const StoredRow *row = &g_array_index(survey->rows, StoredRow, i);
        Span time = row->span ? row->cover : (Span){row->start, row->end};
        if (row->parts)
            profile = profile_of(merge, 0, span_within(time, survey->range));
    }
    if (!profile)
        return;
    g_autoptr(GArray) covered = spans_new();
    profile->pod_time =
        add_saturating(profile->pod_time, survey_times(survey, NULL, covered).pod_time);
    if (survey->type.kind == TYPE_SNAPSHOT)
        profile->covered = spans_length(survey->covered, survey->range);
}

static bool merge_part(void *data, const StoreQuery *part, Survey *survey, GError **error)
{
    Merge *merge = data;
    merge->query = part;
    merge->survey = survey;
    g_auto(SurveySteps) steps = merge->steps = survey_steps(survey, merge->step);
    g_autoptr(GPtrArray) blended = merge->blended = g_ptr_array_new();
    if (!add_whole_rows(merge, error))
        return false;
    merge->thinnings = g_atomic_int_get(&merge->store->thinnings);
    if (!merge->step)
        add_times(merge);
    return blend_rows(merge, error) &&
           merge->store->engine->warn_of_losses(merge->store, part, error);
}

static void *try_merge(void *data, GError **error)
{
    Merge merge = *(const Merge *)data;
    const StoreQuery *query = merge.query;
    uint64_t count = store_step_count(query, merge.step);
    merge.thinnings = g_atomic_int_get(&merge.store->thinnings);
    g_autoptr(StackTable) table = merge.table = stack_table_new();
    g_autoptr(Hasher) hasher = merge.hasher = hasher_new(table);
    g_autofree Profile **by_step = merge.profiles = g_new0(Profile *, count);
    g_autofree Blend **blends = merge.blends = g_new0(Blend *, count);
    bool merged = parts_survey(merge.store, query, merge.step, merge_part, &merge, error);

    g_autoptr(GPtrArray) profiles = profile_array_new();
    for (uint32_t i = 0; i < count; i++) {
        if (merged && blends[i])
            blend_append_to(blends[i], hasher, by_step[i]->samples);
        g_clear_pointer(&blends[i], blend_free);
        if (by_step[i])
            g_ptr_array_add(profiles, by_step[i]);
    }
    if (!merge.step && !profiles->len) {
        ProfileType type = ((const Series *)query->series->pdata[0])->type;
        type.unit = query->unit ?: type.unit;
        g_ptr_array_add(profiles, profile_new(type, table));
    }
    return merged ? g_steal_pointer(&profiles) : NULL;
}

Profile *store_merge(Store *store, const StoreQuery *query, GError **error)
{
    g_auto(StoreRequest) request = store_request(query);
    g_autoptr(GPtrArray) merged = store_retry(try_merge, &(Merge){store, &request.query}, error);
    if (!merged)
        return NULL;

    Profile *profile = g_ptr_array_steal_index(merged, 0);
    if (!query->ids || !profile->to) {
        profile->from = request.query.from;
        profile->to = request.query.to;
    }
    for (unsigned i = 0; i < request.query.warnings->len; i++)
        profile_warn(profile, "%s", (const char *)request.query.warnings->pdata[i]);
    profile_fit(profile);
    return profile;
}

GPtrArray *store_windows(Store *store, const StoreQuery *query, GError **error)
{
    g_auto(StoreRequest) request = store_request(query);
    request.query.ends_now = false;
    if (!query->series->len)
        return profile_array_new();
    if (!store_check_whole(store, query, error) ||
        !store_check_points(store_step_count(&request.query, WINDOW_NS), query->series->len, error))
        return NULL;
    GPtrArray *windows = store_retry(try_merge, &(Merge){store, &request.query, WINDOW_NS}, error);
    for (unsigned i = 0; windows && i < windows->len; i++)
        profile_fit(windows->pdata[i]);
    return windows;
}
