/* The reads that need no stacks: series and the labels of samples. */
#include "collector/store/clickhouse/label_sets.h"
#include "collector/store/clickhouse/replicas.h"

/* Series are read in pages, of this fraction of the limit on one array. */
#define PAGES_IN_LIMIT 4

static GArray *find_services(Reading *reading)
{
    g_autoptr(Rows) rows =
        reading_select(reading, "ns", "SELECT DISTINCT service, data FROM names WHERE %s",
                       reading_names(reading, NAME_SERVICE, NULL));
    GArray *services = numbers_new();
    while (rows_remain(rows)) {
        uint64_t service = rows_unsigned(rows);
        Slice data = rows_bytes(rows), first = slice_take_text(&data);
        g_autofree char *namespace = g_strndup(first.bytes, first.length);
        g_autofree char *name = g_strndup(data.bytes, data.length);
        if (store_wants_service(reading->query, namespace, name))
            numbers_add(services, service);
    }
    return services;
}

/* Lets ClickHouse drop the keys that have the matcher's label with another value. */
static void append_narrowing(GString *sql, const Matcher *matcher)
{
    if (matcher->op != MATCH_EQUAL || g_str_equal(matcher->name, "id") ||
        g_strv_length(matcher->values) > MAX_SELECTOR_MATCHERS)
        return;
    g_autofree char *label = g_strconcat(SERIES_SEPARATOR, matcher->name, SERIES_SEPARATOR, NULL);
    g_autofree char *any = sql_text(label);
    g_string_append_printf(sql, " AND (position(data, %s) = 0", any);
    for (char **value = matcher->values; *value; value++) {
        g_autofree char *pair = g_strconcat(label, *value, NULL);
        g_autofree char *this_one = sql_text(pair);
        g_string_append_printf(sql, " OR position(data, %s) > 0", this_one);
    }
    g_string_append_c(sql, ')');
}

/* The page of those whose hashes are `*from` or more. Sets that for the next, or to 0 for none. */
static GPtrArray *find_candidates(Reading *reading, const GArray *services, uint64_t *from)
{
    const Selector *selector = reading->query->selector;
    g_autoptr(GString) narrowing = g_string_new(NULL);
    for (unsigned i = 0; selector && i < selector->matchers->len; i++)
        append_narrowing(narrowing, selector->matchers->pdata[i]);
    uint32_t page = reading->store->base.limits.series / PAGES_IN_LIMIT + 1;
    g_autoptr(Rows) rows =
        reading_select(reading, "ns",
                       "SELECT hash, any(data) FROM names WHERE %s%s AND hash >= %" PRIu64
                       " GROUP BY hash ORDER BY hash LIMIT %u",
                       reading_names(reading, NAME_SERIES, services), narrowing->str, *from, page);

    GPtrArray *candidates = series_array_new();
    while (reading_next(reading, rows)) {
        *from = rows_unsigned(rows) + 1;
        g_autofree char *key = rows_text(rows);
        g_autoptr(Series) series = series_from_key(key);
        if (series && series_own_labels_match(series, selector))
            g_ptr_array_add(candidates, g_steal_pointer(&series));
    }
    if (reading->error || !rows || rows->count < page)
        *from = 0;
    return candidates;
}

/* Names go by the day, so only the profiles tell which of the candidates are in the range. */
static void visit_present(const Reading *finding, const GPtrArray *candidates, SeriesSink sink,
                          GError **error)
{
    const StoreQuery *query = finding->query;
    Detail detail = finding->detail;
    detail.reach = 0;
    for (unsigned i = 0; i < candidates->len; i++)
        detail.reach = series_is_agents(candidates->pdata[i]) ? detail.reach : sink.reach;
    Reading reading = reading_begin(&finding->store->base, query, detail);
    reading_choose(&reading, candidates);
    reading_plan(&reading);
    LabelSets *sets = label_sets_new(&reading);
    g_autoptr(Rows) rows = reading_select(&reading, "nn",
                                          "SELECT series, countIf(start >= %" PRId64
                                          " OR tier = %d AND stop > %" PRId64 ")"
                                          " FROM profiles PREWHERE %s GROUP BY series",
                                          query->from, TIER_UPLOAD, query->from, reading.rows);
    while (reading_next(&reading, rows)) {
        uint32_t place = reading_place(&reading, rows_unsigned(rows));
        bool in_range = rows_unsigned(rows);
        Series *series = candidates->pdata[place];
        if (!label_sets_may_pass(sets, place) || reading.error)
            continue;
        if (in_range)
            sink.visit(sink.data, series, &reading.error);
        else if (!series_is_agents(series))
            g_ptr_array_add(sink.earlier, series_ref(series));
    }
    label_sets_free(sets);
    reading_end(&reading, error);
}

bool clickhouse_series(Store *store, const StoreQuery *query, SeriesSink sink, GError **error)
{
    Reading reading = reading_begin(store, query, (Detail){0, INT64_MAX, sink.reach, true});
    if (!reading.error)
        replicas_await(reading.store, query);
    g_autoptr(GArray) services = find_services(&reading);
    uint64_t from = 0;
    for (bool more = services->len; more; more = from) {
        g_autoptr(GPtrArray) candidates = find_candidates(&reading, services, &from);
        if (candidates->len && !reading.error)
            visit_present(&reading, candidates, sink, &reading.error);
    }
    return reading_end(&reading, error);
}

bool clickhouse_sample_labels(Store *store, const StoreQuery *query, int64_t reach,
                              const char *name, GHashTable *found, GError **error)
{
    Reading reading = reading_begin(store, query, (Detail){.reach = reach});
    reading_choose(&reading, query->series);
    g_autoptr(LabelSets) sets = label_sets_new(&reading);
    label_sets_list(sets, name, found);
    return reading_end(&reading, error);
}
