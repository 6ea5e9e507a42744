/* Merges: ClickHouse adds up each stack's hash, and the dictionary names the sums. */
#include "collector/store/clickhouse/dictionary.h"
#include "collector/store/clickhouse/label_sets.h"
#include "collector/store/tally.h"

/* A row of the answer. Snapshots are averaged for each series, so theirs come by series. */
typedef struct {
    uint64_t step, series, label_set, stack;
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
    const char *where =
        filter ? reading_format(reading, "WHERE stack = %d OR %s", SNAPSHOT_COUNT_STACK, filter)
               : "";
    const char *keys = reading_format(reading, "%s%s%sstack", merge->step ? "step, " : "",
                                      merge->type.kind == TYPE_SNAPSHOT ? "series, " : "",
                                      reading->query->keep_sample_labels ? "label_set, " : "");
    unsigned count = 3 + !!merge->step + (merge->type.kind == TYPE_SNAPSHOT) +
                     reading->query->keep_sample_labels;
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
    if (merge->type.kind == TYPE_SNAPSHOT)
        row.series = rows_unsigned(rows);
    if (reading->query->keep_sample_labels)
        row.label_set = rows_unsigned(rows);
    row.stack = rows_unsigned(rows);
    row.sum = rows_wide_sum(rows);
    return row;
}

/* Replaces `samples` with the row's sum: several, if an int64 cannot hold it. */
static GArray *name_sum(Dictionary *dictionary, Summed row, GArray *samples)
{
    Sample sample = {dictionary_id(dictionary, NAME_STACK, row.stack),
                     dictionary_id(dictionary, NAME_LABEL_SET, row.label_set)};
    g_array_set_size(samples, 0);
    for (; row.sum; row.sum -= sample.value) {
        sample.value = CLAMP(row.sum, -INT64_MAX, INT64_MAX);
        g_array_append_val(samples, sample);
    }
    return samples;
}

static void *key_of(uint64_t hash, uint64_t step)
{
    return GSIZE_TO_POINTER(hash + step);
}

static void add_sums(Merge *merge, Rows *rows)
{
    Reading *reading = &merge->reading;
    g_autoptr(Lifetimes) lifetimes =
        merge->type.kind == TYPE_SNAPSHOT ? reading_lifetimes(reading, merge->step, NULL) : NULL;
    g_autoptr(Dictionary) dictionary = dictionary_take(reading);
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    for (Rows first_pass = *rows; reading_next(reading, &first_pass);) {
        Summed row = read_summed(merge, &first_pass);
        dictionary_want(dictionary, NAME_STACK, row.stack);
        dictionary_want(dictionary, NAME_LABEL_SET, row.label_set);
        if (row.stack == SNAPSHOT_COUNT_STACK)
            g_hash_table_insert(counts, key_of(row.series, row.step), GSIZE_TO_POINTER(row.sum));
    }
    dictionary_load(dictionary);

    /* Averages are rounded for each service, so each has a tally in each step. */
    StackTable *names = dictionary_table(dictionary);
    g_autoptr(GHashTable) tallies =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)tally_free);
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(Sample));
    while (reading_next(reading, rows)) {
        Summed row = read_summed(merge, rows);
        if (row.stack == SNAPSHOT_COUNT_STACK || !merge->profiles[row.step])
            continue;
        uint64_t service =
            row.series ? numbers_at(reading->service_hashes, reading_place(reading, row.series))
                       : 0;
        Tally *tally = g_hash_table_lookup(tallies, key_of(service, row.step));
        if (!tally) {
            g_hash_table_insert(tallies, key_of(service, row.step),
                                tally = tally_new(TALLY_LABELS));
            g_hash_table_insert(owners, tally, merge->profiles[row.step]);
            g_ptr_array_add(order, tally);
        }
        size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, key_of(row.series, row.step)));
        double share =
            lifetimes ? lifetimes_share(lifetimes, reading_place(reading, row.series), row.step)
                      : 1;
        tally_add(tally, name_sum(dictionary, row, samples), names,
                  tally_weight((int64_t)count, share));
    }

    g_autoptr(StackMap) map = stack_map_new_copy(names, merge->table);
    for (unsigned i = 0; i < order->len; i++) {
        Profile *profile = g_hash_table_lookup(owners, order->pdata[i]);
        tally_append_to(order->pdata[i], map, profile->samples);
    }
}

GPtrArray *clickhouse_merge(Store *store, const StoreQuery *query, int64_t step, StackTable *table,
                            GError **error)
{
    if (!query->series->len)
        return profile_array_new();
    uint64_t step_count = store_step_count(query, step);
    if (!store_check_points(step_count, query->series->len, error))
        return NULL;

    g_autofree Profile **by_step = g_new0(Profile *, step_count);
    Merge merge = {reading_begin(store, query),
                   step,
                   step_count,
                   ((const Series *)query->series->pdata[0])->type,
                   table,
                   by_step};
    reading_choose(&merge.reading, query->series);
    reading_plan(&merge.reading, step);
    start_profiles(&merge);
    g_autoptr(Rows) rows = select_sums(&merge);
    if (!merge.reading.error)
        add_sums(&merge, rows);
    reading_warn_of_losses(&merge.reading);

    g_autoptr(GPtrArray) profiles = profile_array_new();
    for (uint64_t i = 0; i < step_count; i++)
        if (by_step[i])
            g_ptr_array_add(profiles, by_step[i]);
    return reading_end(&merge.reading, error) ? g_steal_pointer(&profiles) : NULL;
}
