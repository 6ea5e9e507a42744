/* Totals by step and label. ClickHouse adds up bundles: series that are certain to fall on one line
 * and are not averaged apart. A row's stored total answers unless single samples matter. */
#include "collector/store/clickhouse/dictionary.h"
#include "collector/store/clickhouse/label_sets.h"

typedef struct {
    StoreLine *line;
    GHashTable *places; /* of its series */
} Line;

typedef struct {
    Reading reading;
    const StoreGrouping *grouping;
    uint64_t steps;
    bool snapshots;
    Lifetimes *lifetimes; /* of those */
    LabelSets *sets;

    bool *by_sample; /* by place: whether its samples' labels pick its lines */
    bool any_by_sample;
    const char *bundle; /* SQL for the place of the first series in a row's bundle */

    GPtrArray *lines;
    GHashTable *by_value; /* to Line */
} Totals;

static void free_line(void *line)
{
    g_hash_table_unref(((Line *)line)->places);
    g_free(line);
}

static const char *own_value(const Totals *totals, uint32_t place)
{
    const Series *series = totals->reading.series->pdata[place];
    const char *name = totals->grouping->group_by;
    return name ? labels_get(series->labels, name) : "";
}

static void make_bundles(Totals *totals)
{
    Reading *reading = &totals->reading;
    const char *name = totals->grouping->group_by;
    g_autoptr(GHashTable) firsts = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) bundles = numbers_new();
    g_autoptr(GArray) hashes = numbers_new();
    g_autoptr(GHashTable) cohorts = g_hash_table_new(NULL, NULL);
    bool several = false;
    for (uint32_t i = 0; i < reading->series->len; i++) {
        char *value = (char *)own_value(totals, i);
        totals->by_sample[i] = name && !*value && !g_str_equal(name, "namespace") &&
                               label_sets_have(totals->sets, i, name);
        totals->any_by_sample |= totals->by_sample[i];
        if (!g_hash_table_contains(firsts, value) && !totals->by_sample[i])
            g_hash_table_insert(firsts, value, GUINT_TO_POINTER(i));
        bool alone = totals->snapshots || totals->by_sample[i];
        uint32_t first = alone ? i : GPOINTER_TO_UINT(g_hash_table_lookup(firsts, value));
        numbers_add(hashes, numbers_at(reading->series_hashes, i));
        numbers_add(bundles, first);
        uint64_t cohort = numbers_at(reading->cohort_hashes, i);
        if (!alone && g_hash_table_add(cohorts, GSIZE_TO_POINTER(cohort))) {
            numbers_add(hashes, cohort);
            numbers_add(bundles, first);
        }
        several |= first > 0;
    }
    totals->bundle =
        several ? reading_hold(reading, sql_lookup("series", hashes, bundles))
                : "toUInt64(intDiv(tier, 255))"; /* 0, but no constant, which cannot be a key */
}

/* NULL after an error. */
static StoreLine *line_for(Totals *totals, const char *value, uint32_t place)
{
    Line *found = g_hash_table_lookup(totals->by_value, value);
    if (totals->reading.error ||
        (!found &&
         !store_check_points(totals->steps, totals->lines->len + 1, &totals->reading.error)))
        return NULL;
    if (!found) {
        found = g_new(Line, 1);
        *found = (Line){store_line_new(value, totals->steps), g_hash_table_new(NULL, NULL)};
        g_ptr_array_add(totals->lines, found->line);
        g_hash_table_insert(totals->by_value, found->line->value, found);
    }
    g_hash_table_add(found->places, GUINT_TO_POINTER(place));
    return found->line;
}

static void add_stored_totals(Totals *totals, bool count_them)
{
    Reading *reading = &totals->reading;
    g_autoptr(Rows) rows = reading_select(reading, "nnnn",
                                          "SELECT %s AS bundle, %s AS step, sum(estimate),"
                                          " sum(windows) FROM profiles FINAL PREWHERE %s"
                                          " GROUP BY bundle, step",
                                          totals->bundle, reading->step, reading->rows);
    while (rows_remain(rows)) {
        uint32_t place = reading_index(reading, rows_unsigned(rows), reading->series->len);
        uint64_t step = reading_index(reading, rows_unsigned(rows), totals->steps);
        double sum = rows_real(rows), count = (double)rows_signed(rows);
        StoreLine *line =
            totals->by_sample[place] ? NULL : line_for(totals, own_value(totals, place), place);
        if (!line)
            continue;
        line->present[step] = true;
        if (count_them)
            line->totals[step] +=
                totals->snapshots
                    ? sum / MAX(count, 1) * lifetimes_share(totals->lifetimes, place, step)
                    : sum;
    }
}

/* A condition that passes the stacks that the grouping keeps. */
static const char *choose_stacks(Totals *totals, const char *samples)
{
    Reading *reading = &totals->reading;
    g_autoptr(Rows) rows = reading_select(reading, "n", "SELECT stack %s GROUP BY stack", samples);
    if (!rows)
        return "0";
    g_autoptr(Dictionary) dictionary = dictionary_take(reading);
    for (Rows first_pass = *rows; rows_remain(&first_pass);)
        dictionary_want(dictionary, NAME_STACK, rows_unsigned(&first_pass));
    dictionary_load(dictionary);

    g_autoptr(GArray) kept = numbers_new();
    while (rows_remain(rows) && !reading->error) {
        uint64_t hash = rows_unsigned(rows);
        if (hash != SNAPSHOT_COUNT_STACK &&
            totals->grouping->keep(dictionary_table(dictionary),
                                   dictionary_id(dictionary, NAME_STACK, hash),
                                   totals->grouping->keep_data))
            numbers_add(kept, hash);
    }
    return reading_hold(reading, sql_in("stack", kept));
}

typedef struct {
    uint32_t place;
    uint64_t step, label_set;
    double sum;
    int64_t snapshots;
    uint64_t samples;
} Cell;

static Cell read_cell(Totals *totals, Rows *rows)
{
    Reading *reading = &totals->reading;
    Cell cell = {reading_index(reading, rows_unsigned(rows), reading->series->len)};
    cell.step = reading_index(reading, rows_unsigned(rows), totals->steps);
    cell.label_set = rows_unsigned(rows);
    cell.sum = rows_real(rows);
    cell.snapshots = rows_signed(rows);
    cell.samples = rows_unsigned(rows);
    return cell;
}

static void *key_of(const Totals *totals, Cell cell)
{
    return GSIZE_TO_POINTER(cell.place * totals->steps + cell.step);
}

static void add_samples(Totals *totals, const char *filter)
{
    Reading *reading = &totals->reading;
    const char *name = totals->grouping->group_by;
    bool by_cohort = !name || (cohort_shares(name) && !totals->any_by_sample);
    const char *samples = reading_format(
        reading, "FROM profiles FINAL " EACH_SAMPLE " PREWHERE %s%s",
        reading_plan_samples(reading, by_cohort),
        filter ? reading_format(reading, " WHERE stack = %d OR %s", SNAPSHOT_COUNT_STACK, filter)
               : "");
    const char *is_sample = "stack != " G_STRINGIFY(SNAPSHOT_COUNT_STACK);
    const char *kept = totals->grouping->keep ? choose_stacks(totals, samples) : is_sample;
    g_autoptr(Rows) rows = reading_select(
        reading, "nnnnnn",
        "SELECT %s AS bundle, %s AS step, %s, sumIf(toFloat64(amount), %s),"
        " sumIf(amount, NOT %s), countIf(%s) %s GROUP BY bundle, step%s",
        totals->bundle, reading->step, totals->any_by_sample ? "label_set" : "any(label_set)", kept,
        is_sample, is_sample, samples, totals->any_by_sample ? ", label_set" : "");
    if (!rows)
        return;

    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    for (Rows first_pass = *rows; rows_remain(&first_pass);) {
        Cell cell = read_cell(totals, &first_pass);
        if (cell.snapshots)
            g_hash_table_insert(counts, key_of(totals, cell), GSIZE_TO_POINTER(cell.snapshots));
    }
    while (rows_remain(rows)) {
        Cell cell = read_cell(totals, rows);
        const char *value =
            totals->by_sample[cell.place]
                ? label_sets_value(totals->sets, cell.label_set, totals->grouping->group_by)
                : own_value(totals, cell.place);
        StoreLine *line = cell.samples ? line_for(totals, value, cell.place) : NULL;
        if (!line)
            continue;
        size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, key_of(totals, cell)));
        line->present[cell.step] = true;
        line->totals[cell.step] +=
            cell.sum / (double)MAX(count, 1) *
            (totals->snapshots ? lifetimes_share(totals->lifetimes, cell.place, cell.step) : 1);
    }
}

static void set_pod_times(Totals *totals, const GArray *survey)
{
    const GPtrArray *all = totals->reading.series;
    g_autofree int64_t *active_by_place = g_new0(int64_t, all->len);
    for (unsigned i = 0; i < survey->len; i++) {
        Presence presence = g_array_index(survey, Presence, i);
        active_by_place[presence.place] = presence.active;
        if (!totals->by_sample[presence.place])
            line_for(totals, own_value(totals, presence.place), presence.place);
    }

    for (unsigned i = 0; i < totals->lines->len; i++) {
        StoreLine *line = totals->lines->pdata[i];
        const Line *found = g_hash_table_lookup(totals->by_value, line->value);
        unsigned count;
        g_autofree void **places = g_hash_table_get_keys_as_array(found->places, &count);
        g_autoptr(GPtrArray) series = g_ptr_array_sized_new(count);
        g_autofree int64_t *active = g_new(int64_t, count);
        for (unsigned j = 0; j < count; j++) {
            g_ptr_array_add(series, all->pdata[GPOINTER_TO_UINT(places[j])]);
            active[j] = active_by_place[GPOINTER_TO_UINT(places[j])];
        }
        line->pod_time = series_pod_time(series, active);
    }
}

static void add_all(Totals *totals)
{
    Reading *reading = &totals->reading;
    reading_choose(reading, reading->query->series);
    reading_plan(reading, totals->grouping->step);
    g_autoptr(LabelSets) sets = totals->sets = label_sets_new(reading);
    make_bundles(totals);

    const char *filter = label_sets_filter(sets);
    bool by_samples = filter || totals->grouping->keep || totals->any_by_sample;
    g_autoptr(GArray) survey = reading_survey(reading, false);
    const StoreGrouping *grouping = totals->grouping;
    g_autoptr(Lifetimes) lifetimes = totals->lifetimes =
        totals->snapshots ? reading_lifetimes(reading, grouping->step, grouping->group_by) : NULL;
    add_stored_totals(totals, !by_samples);
    if (by_samples)
        add_samples(totals, filter);
    set_pod_times(totals, survey);
    reading_warn_of_losses(reading);
}

GPtrArray *clickhouse_totals(Store *store, const StoreQuery *query, const StoreGrouping *grouping,
                             GError **error)
{
    uint64_t steps = store_step_count(query, grouping->step);
    if (!store_check_points(steps, 1, error))
        return NULL;
    g_autoptr(GPtrArray) lines = store_line_array_new();
    if (!query->series->len)
        return g_steal_pointer(&lines);

    g_autofree bool *by_sample = g_new(bool, query->series->len);
    g_autoptr(GHashTable) by_value =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_line);
    Totals totals = {reading_begin(store, query),
                     grouping,
                     steps,
                     ((const Series *)query->series->pdata[0])->type.kind == TYPE_SNAPSHOT,
                     .by_sample = by_sample,
                     .lines = lines,
                     .by_value = by_value};
    add_all(&totals);
    return reading_end(&totals.reading, error) ? g_steal_pointer(&lines) : NULL;
}
