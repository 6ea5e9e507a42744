/* Totals by step or by row. By step, ClickHouse adds up bundles: series that are certain to fall on
 * one line. A row's stored total answers unless single samples matter. */
#include "collector/store/clickhouse/dictionary.h"
#include "collector/store/clickhouse/label_sets.h"
#include "collector/store/clickhouse/picks.h"
#include "collector/store/grouping.h"

#define ROWS_AT_ONCE 5000

typedef struct {
    Reading reading;
    const StoreGrouping *grouping;
    const RowSet *set;
    TotalsSink sink;
    LabelSets *sets;
    const char *filter; /* of samples, or NULL */

    bool *by_sample; /* by place: whether its samples' labels pick its lines */
    bool any_by_sample;
} Totals;

static void find_by_sample(Totals *totals)
{
    const char *name = totals->grouping->group_by;
    for (uint32_t i = 0; i < totals->reading.series->len; i++) {
        totals->by_sample[i] =
            grouping_is_by_sample(totals->grouping, totals->reading.series->pdata[i]) &&
            label_sets_have(totals->sets, i, name);
        totals->any_by_sample |= totals->by_sample[i];
    }
}

static bool needs_samples(const Totals *totals)
{
    return totals->filter || totals->grouping->keep || totals->any_by_sample;
}

/* SQL for the place of the first series in a row's bundle. */
static const char *make_bundles(Totals *totals)
{
    Reading *reading = &totals->reading;
    g_autoptr(GHashTable) firsts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) bundles = numbers_new();
    g_autoptr(GArray) hashes = numbers_new();
    g_autoptr(GHashTable) cohorts = g_hash_table_new(NULL, NULL);
    bool several = false;
    for (uint32_t i = 0; i < reading->series->len; i++) {
        const Series *series = reading->series->pdata[i];
        g_autofree char *line = grouping_line_key(totals->grouping, series,
                                                  grouping_own_value(totals->grouping, series));
        bool alone = totals->by_sample[i];
        if (!alone && !g_hash_table_contains(firsts, line))
            g_hash_table_insert(firsts, g_strdup(line), GUINT_TO_POINTER(i));
        uint32_t first = alone ? i : GPOINTER_TO_UINT(g_hash_table_lookup(firsts, line));
        numbers_add(hashes, numbers_at(reading->series_hashes, i));
        numbers_add(bundles, first);
        uint64_t cohort = numbers_at(reading->cohort_hashes, i);
        if (!alone && g_hash_table_add(cohorts, GSIZE_TO_POINTER(cohort))) {
            numbers_add(hashes, cohort);
            numbers_add(bundles, first);
        }
        several |= first > 0;
    }
    return several ? reading_hold(reading, sql_lookup("series", hashes, bundles))
                   : "toUInt64(intDiv(tier, 255))"; /* 0, but no constant, which cannot be a key */
}

static uint64_t read_step(Totals *totals, Rows *rows)
{
    return reading_index(&totals->reading, rows_unsigned(rows),
                         store_step_count(totals->reading.query, totals->grouping->step));
}

static void add_stored_totals(Totals *totals, const char *bundle)
{
    Reading *reading = &totals->reading;
    g_autoptr(Rows) rows = reading_select(reading, "nnn",
                                          "SELECT %s AS bundle, %s AS step, sum(estimate)"
                                          " FROM profiles FINAL PREWHERE %s GROUP BY bundle, step",
                                          bundle, reading->step, reading->rows);
    while (reading_next(reading, rows)) {
        uint32_t place = reading_index(reading, rows_unsigned(rows), reading->series->len);
        uint64_t step = read_step(totals, rows);
        double sum = rows_real(rows);
        if (!totals->by_sample[place])
            totals->sink.add(totals->sink.data, place, step, NULL, needs_samples(totals) ? 0 : sum);
    }
}

/* A condition that passes the stacks that the grouping keeps. Free it. */
static char *choose_stacks(Totals *totals, const char *samples)
{
    Reading *reading = &totals->reading;
    g_autoptr(Rows) rows =
        totals->grouping->keep
            ? reading_select(reading, "n", "SELECT stack %s GROUP BY stack", samples)
            : NULL;
    if (!rows)
        return g_strdup("stack = stack");
    g_autoptr(Dictionary) dictionary = dictionary_take(reading);
    for (Rows first_pass = *rows; rows_remain(&first_pass);)
        dictionary_want(dictionary, NAME_STACK, rows_unsigned(&first_pass));
    dictionary_load(dictionary);

    g_autoptr(GArray) kept = numbers_new();
    while (rows_remain(rows) && !reading->error) {
        uint64_t hash = rows_unsigned(rows);
        if (totals->grouping->keep(dictionary_table(dictionary),
                                   dictionary_id(dictionary, NAME_STACK, hash),
                                   totals->grouping->keep_data))
            numbers_add(kept, hash);
    }
    return sql_in("stack", kept);
}

/* `from` gives the samples. Their sums are by `pick` or, without a set, by `bundle` and step. */
static void add_samples(Totals *totals, const char *from, const char *bundle)
{
    Reading *reading = &totals->reading;
    g_autofree char *samples =
        g_strdup_printf("%s WHERE stack != %d%s%s", from, SNAPSHOT_COUNT_STACK,
                        totals->filter ? " AND " : "", totals->filter ?: "");
    g_autofree char *kept = choose_stacks(totals, samples);
    const char *keys =
        totals->set ? "pick"
                    : reading_format(reading, "%s AS bundle, %s AS step", bundle, reading->step);
    g_autoptr(Rows) rows = reading_select(
        reading, totals->set ? "nnn" : "nnnn",
        "SELECT %s, %s, sumIf(toFloat64(amount), %s) %s GROUP BY %s%s", keys,
        totals->any_by_sample ? "label_set" : "any(label_set)", kept, samples,
        totals->set ? "pick" : "bundle, step", totals->any_by_sample ? ", label_set" : "");
    while (reading_next(reading, rows)) {
        uint32_t place, cell;
        if (totals->set) {
            cell = reading_index(reading, rows_unsigned(rows), totals->set->rows->len);
            place = ((const StoredRow *)totals->set->rows->pdata[cell])->place;
        } else {
            place = reading_index(reading, rows_unsigned(rows), reading->series->len);
            cell = read_step(totals, rows);
        }
        uint64_t label_set = rows_unsigned(rows);
        const char *label = totals->by_sample[place] ? label_sets_value(totals->sets, label_set,
                                                                        totals->grouping->group_by)
                                                     : NULL;
        totals->sink.add(totals->sink.data, place, cell, label, rows_real(rows));
    }
}

static void add_by_step(Totals *totals)
{
    Reading *reading = &totals->reading;
    reading_plan(reading);
    g_autoptr(GArray) survey = reading_survey(reading, false);
    for (unsigned i = 0; i < survey->len && !reading->error; i++) {
        Presence presence = g_array_index(survey, Presence, i);
        totals->sink.ran(totals->sink.data, presence.place, presence.active);
        /* A bundle's sums come under one of its series, and this puts the others on the line. */
        if (!totals->by_sample[presence.place])
            totals->sink.add(totals->sink.data, presence.place, NO_STEP, NULL, 0);
    }

    const char *bundle = make_bundles(totals), *name = totals->grouping->group_by;
    add_stored_totals(totals, bundle);
    bool by_cohort = !name || (cohort_shares(name) && !totals->any_by_sample);
    if (needs_samples(totals))
        add_samples(totals,
                    reading_format(reading, "FROM profiles FINAL " EACH_SAMPLE " PREWHERE %s",
                                   reading_plan_samples(reading, by_cohort)),
                    bundle);
}

static void add_by_row(Totals *totals)
{
    const GPtrArray *rows = totals->set->rows;
    for (unsigned i = 0; i < rows->len; i++) {
        const StoredRow *row = rows->pdata[i];
        if (!totals->by_sample[row->place])
            totals->sink.add(totals->sink.data, row->place, i, NULL,
                             needs_samples(totals) ? 0 : row->total);
    }
    g_autoptr(Picks) picks = picks_new(&totals->reading, rows, ROWS_AT_ONCE);
    for (const char *from; needs_samples(totals) && (from = picks_next(picks, false));)
        add_samples(totals, from, NULL);
}

bool clickhouse_totals(Store *store, const StoreQuery *query, const StoreGrouping *grouping,
                       const RowSet *set, TotalsSink sink, GError **error)
{
    g_autofree bool *by_sample = g_new(bool, query->series->len);
    Totals totals = {
        reading_begin(store, query, set ? set->detail : detail_by_step(grouping->step)), grouping,
        set, sink, .by_sample = by_sample};
    reading_choose(&totals.reading, query->series);
    totals.sets = label_sets_new(&totals.reading);
    totals.filter = label_sets_filter(totals.sets);
    find_by_sample(&totals);
    (set ? add_by_row : add_by_step)(&totals);
    label_sets_free(totals.sets);
    return reading_end(&totals.reading, error);
}
