/* The reads that need no stacks: series and the labels of samples. */
#include "collector/store/clickhouse/label_sets.h"
#include "collector/store/clickhouse/replicas.h"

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
        if (service_may_match(reading->query->selector, namespace, name))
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

static GPtrArray *find_candidates(Reading *reading, const GArray *services)
{
    const Selector *selector = reading->query->selector;
    g_autoptr(GString) narrowing = g_string_new(NULL);
    for (unsigned i = 0; selector && i < selector->matchers->len; i++)
        append_narrowing(narrowing, selector->matchers->pdata[i]);
    g_autoptr(Rows) rows =
        reading_select(reading, "s", "SELECT any(data) FROM names WHERE %s%s GROUP BY hash",
                       reading_names(reading, NAME_SERIES, services), narrowing->str);

    GPtrArray *candidates = series_array_new();
    while (reading_next(reading, rows) && store_check_series(candidates->len, &reading->error)) {
        g_autofree char *key = rows_text(rows);
        g_autoptr(Series) series = series_from_key(key);
        if (series && series_own_labels_match(series, selector))
            g_ptr_array_add(candidates, g_steal_pointer(&series));
    }
    return candidates;
}

/* Names go by the day, so only the profiles tell which of the candidates are in the range. */
static void keep_present(Reading *reading, const GPtrArray *candidates, GPtrArray *found)
{
    reading_choose(reading, candidates);
    reading_plan(reading);
    g_autoptr(LabelSets) sets = label_sets_new(reading);
    g_autoptr(Rows) rows = reading_select(
        reading, "n", "SELECT series FROM profiles PREWHERE %s GROUP BY series", reading->rows);
    while (rows_remain(rows)) {
        uint32_t place = reading_place(reading, rows_unsigned(rows));
        if (label_sets_may_pass(sets, place))
            g_ptr_array_add(found, series_ref(candidates->pdata[place]));
    }
}

GPtrArray *clickhouse_series(Store *store, const StoreQuery *query, GError **error)
{
    Reading reading =
        reading_begin(store, query, (Detail){.rollups_until = INT64_MAX, .imports = true});
    if (!reading.error)
        replicas_await(reading.store, query);
    g_autoptr(GPtrArray) found = series_array_new();
    g_autoptr(GArray) services = find_services(&reading);
    g_autoptr(GPtrArray) candidates = services->len ? find_candidates(&reading, services) : NULL;
    if (candidates && candidates->len)
        keep_present(&reading, candidates, found);
    return reading_end(&reading, error) ? g_steal_pointer(&found) : NULL;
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
