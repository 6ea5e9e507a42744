/* Merges: ClickHouse adds up each stack's hash, and the dictionary names the sums. */
#include "collector/store/clickhouse/dictionary.h"
#include "collector/store/clickhouse/label_sets.h"
#include "collector/store/tally.h"

/* A row of the answer. */
typedef struct {
    uint64_t step, label_set, stack;
    Sum sum;
} Summed;

typedef struct {
    Reading reading;
    int64_t step;
    uint64_t step_count;
    ProfileType type;
    StackTable *table;
    Profile **profiles; /* by step; NULL for one with no data */
} Merge;

static int compare_steps(const void *a, const void *b)
{
    uint32_t left = ((const Presence *)a)->step, right = ((const Presence *)b)->step;
    return (left > right) - (left < right);
}

static void start_profiles(Merge *merge)
{
    Reading *reading = &merge->reading;
    g_autoptr(GArray) survey = reading_survey(reading, merge->step);
    g_array_sort(survey, compare_steps);
    const Presence *all = (const Presence *)survey->data;
    for (unsigned i = 0; i < survey->len && !reading->error;) {
        uint32_t step = all[i].step;
        g_autofree int64_t *active = g_new0(int64_t, reading->series->len);
        Profile *profile = profile_new(merge->type, merge->table);
        for (profile->from = INT64_MAX; i < survey->len && all[i].step == step; i++) {
            profile->from = MIN(profile->from, all[i].from);
            profile->to = MAX(profile->to, all[i].to);
            active[all[i].place] = all[i].active;
        }
        profile->pod_time = series_pod_time(reading->series, active);
        if (reading_index(reading, step, merge->step_count) == step)
            merge->profiles[step] = profile;
        else
            profile_free(profile);
    }
}

/* Groups by as few columns as it can, since that decides the time that a merge takes. */
static Rows *select_sums(Merge *merge)
{
    Reading *reading = &merge->reading;
    g_autoptr(LabelSets) sets = label_sets_new(reading);
    const char *filter = label_sets_filter(sets), *samples = reading_plan_samples(reading, true);
    const char *where = filter ? reading_format(reading, "WHERE %s", filter) : "";
    const char *keys = reading_format(reading, "%s%sstack", merge->step ? "step, " : "",
                                      reading->query->keep_sample_labels ? "label_set, " : "");
    unsigned count = 3 + !!merge->step + reading->query->keep_sample_labels;
    g_autofree char *columns = g_strnfill(count, 'n');
    const StoreLimits *limits = &reading->store->base.limits;
    Rows *rows = reading_select(
        reading, columns,
        "SELECT %s%s%s, sum(amount), sum(toFloat64(amount)) FROM profiles FINAL " EACH_SAMPLE
        " PREWHERE %s %s GROUP BY %s LIMIT %u",
        merge->step ? reading->step : "", merge->step ? " AS " : "", keys, samples, where, keys,
        limits->merged_samples + 1);
    if (rows)
        store_check_merged(limits, rows->count, &reading->error);
    return rows;
}

static Summed read_summed(Merge *merge, Rows *rows)
{
    Reading *reading = &merge->reading;
    Summed row = {0};
    if (merge->step)
        row.step = reading_index(reading, rows_unsigned(rows), merge->step_count);
    if (reading->query->keep_sample_labels)
        row.label_set = rows_unsigned(rows);
    row.stack = rows_unsigned(rows);
    row.sum = rows_wide_sum(rows);
    return row;
}

static void add_sums(Merge *merge, Rows *rows)
{
    Reading *reading = &merge->reading;
    g_autoptr(Dictionary) dictionary = dictionary_take(reading);
    for (Rows first_pass = *rows; reading_next(reading, &first_pass);) {
        Summed row = read_summed(merge, &first_pass);
        dictionary_want(dictionary, NAME_STACK, row.stack);
        dictionary_want(dictionary, NAME_LABEL_SET, row.label_set);
    }
    dictionary_load(dictionary);

    g_autoptr(StackMap) map = stack_map_new_copy(dictionary_table(dictionary), merge->table);
    while (reading_next(reading, rows)) {
        Summed row = read_summed(merge, rows);
        if (!row.sum || !merge->profiles[row.step])
            continue;
        StackId stack = stack_map_stack(map, dictionary_id(dictionary, NAME_STACK, row.stack));
        LabelSetId labels = dictionary_id(dictionary, NAME_LABEL_SET, row.label_set);
        samples_append_sum(merge->profiles[row.step]->samples, stack, stack_map_labels(map, labels),
                           row.sum);
    }
}

GPtrArray *clickhouse_merge(Store *store, const StoreQuery *query, int64_t step, StackTable *table,
                            GError **error)
{
    uint64_t step_count = store_step_count(query, step);
    g_autofree Profile **by_step = g_new0(Profile *, step_count);
    Merge merge = {reading_begin(store, query, detail_by_step(step)), step,  step_count,
                   ((const Series *)query->series->pdata[0])->type,   table, by_step};
    reading_choose(&merge.reading, query->series);
    reading_plan(&merge.reading);
    start_profiles(&merge);
    g_autoptr(Rows) rows = select_sums(&merge);
    if (!merge.reading.error)
        add_sums(&merge, rows);

    g_autoptr(GPtrArray) profiles = profile_array_new();
    for (uint64_t i = 0; i < step_count; i++)
        if (by_step[i])
            g_ptr_array_add(profiles, by_step[i]);
    return reading_end(&merge.reading, error) ? g_steal_pointer(&profiles) : NULL;
}
