/* Reads rows one by one: first without their samples, and then those of the ones that count. */
#include "collector/store/clickhouse/dictionary.h"
#include "collector/store/clickhouse/label_sets.h"
#include "collector/store/clickhouse/picks.h"
#include "lib/profile/stack_map.h"

#define ROWS_ADDED_AT_ONCE 5000
#define ROWS_SENT_AT_ONCE 1000

static StoredRow read_row(Reading *reading, Rows *rows)
{
    StoredRow row = {.place = reading_place(reading, rows_unsigned(rows))};
    Tier tier = reading_index(reading, rows_unsigned(rows), TIER_UPLOAD + 1);
    int64_t start = rows_signed(rows), stop = rows_signed(rows);
    row.count = rows_signed(rows);
    row.active = rows_signed(rows);
    row.key = rows_unsigned(rows);
    row.id[0] = rows_unsigned(rows);
    row.id[1] = rows_unsigned(rows);
    Rows again = *rows;
    __int128 total = rows_wide_sum(&again);
    row.exact_total = CLAMP(total, INT64_MIN, INT64_MAX);
    rows_signed(rows);
    row.total = rows_real(rows);

    row.span = tier == TIER_UPLOAD ? 0 : tier_span(tier);
    row.start = row.span ? start - start % row.span : start;
    /* Where a profile's own end was not kept, `stop` is that of its window or roll-up. */
    if (!row.span)
        row.end = stop;
    else if (start != row.start || stop != start + row.span)
        row.end = stop - stop % NS_PER_MS;
    return row;
}

GArray *clickhouse_rows(Store *store, const StoreQuery *query, Detail detail, GError **error)
{
    Reading reading = reading_begin(store, query, detail);
    reading_choose(&reading, query->series);
    reading_plan(&reading);
    /* On a cluster, ClickHouse 18 fails a PREWHERE here. */
    g_autoptr(Rows) rows =
        reading_select(&reading, "nnnnnnnnnnn",
                       "SELECT series, toUInt64(tier), start, stop, windows, active, " ROW_KEY
                       ", run, version, total, estimate FROM profiles FINAL WHERE %s AND "
                       "windows > 0 LIMIT %" PRIu64,
                       reading.rows, query->max_cost / STORE_ROW_COST + 1);
    reading_charge(&reading, rows ? rows->count : 0, 0);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(StoredRow));
    while (reading_next(&reading, rows)) {
        StoredRow row = read_row(&reading, rows);
        g_array_append_val(found, row);
    }
    return reading_end(&reading, error) ? g_steal_pointer(&found) : NULL;
}

typedef struct {
    uint64_t row, label_set, stack;
    long double value;
} Added;

static Added read_added(Rows *rows)
{
    Added added = {rows_unsigned(rows)};
    added.label_set = rows_unsigned(rows);
    added.stack = rows_unsigned(rows);
    added.value = (long double)rows_wide_sum(rows);
    added.value += rows_real(rows);
    return added;
}

/* What counts whole is added as integers, which lose no digit. */
static Rows *select_added(Reading *reading, const char *samples, const char *filter, bool apart)
{
    bool labelled = reading->query->keep_sample_labels;
    const char *whole = apart ? "stack = stack" : "pick = 1";
    const StoreLimits *limits = &reading->store->base.limits;
    Rows *rows = reading_select(
        reading, "nnnnnn",
        "SELECT %s, %s, stack, sumIf(amount, %s), sumIf(toFloat64(amount), %s),"
        " sumIf(toFloat64(amount) * pick, NOT (%s)) %s WHERE stack != %d%s%s GROUP BY %s%sstack "
        "LIMIT %u",
        apart ? "pick" : "toUInt64(0) AS no_row",
        labelled ? "label_set" : "toUInt64(0) AS no_labels", whole, whole, whole, samples,
        SNAPSHOT_COUNT_STACK, filter ? " AND " : "", filter ?: "", apart ? "pick, " : "",
        labelled ? "label_set, " : "", limits->merged_samples + 1);
    if (rows)
        store_check_merged(limits, rows->count, &reading->error);
    return rows;
}

static void send_samples(Reading *reading, RowSet set, SampleSink sink)
{
    g_autoptr(LabelSets) sets = label_sets_new(reading);
    const char *filter = label_sets_filter(sets);
    g_autoptr(Dictionary) dictionary = dictionary_take(reading);
    g_autoptr(StackMap) map = stack_map_new(dictionary_table(dictionary), sink.table);
    g_autoptr(Picks) picks =
        picks_new(reading, set.rows, sink.apart ? ROWS_SENT_AT_ONCE : ROWS_ADDED_AT_ONCE);
    for (const char *samples; (samples = picks_next(picks, !sink.apart));) {
        g_autoptr(Rows) rows = select_added(reading, samples, filter, sink.apart);
        for (Rows first_pass = rows ? *rows : (Rows){0}; reading_next(reading, &first_pass);) {
            Added added = read_added(&first_pass);
            dictionary_want(dictionary, NAME_STACK, added.stack);
            dictionary_want(dictionary, NAME_LABEL_SET, added.label_set);
        }
        dictionary_load(dictionary);
        while (reading_next(reading, rows)) {
            Added added = read_added(rows);
            uint32_t row = reading_index(reading, added.row, set.rows->len);
            StackId stack =
                stack_map_stack(map, dictionary_id(dictionary, NAME_STACK, added.stack));
            LabelSetId labels = dictionary_id(dictionary, NAME_LABEL_SET, added.label_set);
            double weight = sink.apart ? ((const StoredRow *)set.rows->pdata[row])->weight : 1;
            sink.add(sink.data, row, stack, stack_map_labels(map, labels), added.value * weight);
        }
    }
}

bool clickhouse_samples(Store *store, const StoreQuery *query, RowSet set, SampleSink sink,
                        GError **error)
{
    Reading reading = reading_begin(store, query, set.detail);
    reading_choose(&reading, query->series);
    send_samples(&reading, set, sink);
    return reading_end(&reading, error);
}
