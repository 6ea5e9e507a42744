/* The reads that need no stacks: series, stored profiles and the labels of samples. */
#include "collector/store/clickhouse/label_sets.h"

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
    reading_plan(reading, 0);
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
    Reading reading = reading_begin(store, query);
    g_autoptr(GPtrArray) found = series_array_new();
    g_autoptr(GArray) services = find_services(&reading);
    g_autoptr(GPtrArray) candidates = services->len ? find_candidates(&reading, services) : NULL;
    if (candidates && candidates->len)
        keep_present(&reading, candidates, found);
    return reading_end(&reading, error) ? g_steal_pointer(&found) : NULL;
}

static Rows *select_listed(Reading *reading)
{
    g_autoptr(LabelSets) sets = label_sets_new(reading);
    const char *filter = label_sets_filter(sets);
    const uint32_t too_many = reading->store->base.limits.listed + 1;
    if (!filter)
        return reading_select(reading, "nnnnnnn",
                              "SELECT series, start, stop, toUInt64(tier), run, total, estimate"
                              " FROM profiles FINAL PREWHERE %s WHERE estimate != 0 OR tier = %d"
                              " LIMIT %u",
                              reading->rows, TIER_UPLOAD, too_many);

    const char *samples = reading_plan_samples(reading, false);
    return reading_select(
        reading, "nnnnnnn",
        "SELECT series, start, stop, toUInt64(tier), run,"
        " sum(if(stack != %d AND %s, amount, 0) AS passed), sum(toFloat64(passed)) AS about"
        " FROM profiles FINAL LEFT " EACH_SAMPLE " PREWHERE %s"
        " GROUP BY series, start, stop, tier, run, part HAVING about != 0 OR tier = %d LIMIT %u",
        SNAPSHOT_COUNT_STACK, filter, samples, TIER_UPLOAD, too_many);
}

static void list_profiles(Reading *reading, GArray *list)
{
    reading_choose(reading, reading->query->series);
    reading_plan(reading, WINDOW_NS);
    g_autoptr(Rows) rows = select_listed(reading);
    if (!rows || !store_check_listed(&reading->store->base.limits, rows->count, &reading->error))
        return;
    while (reading_next(reading, rows)) {
        StoredProfile profile = {
            .series = reading->series->pdata[reading_place(reading, rows_unsigned(rows))]};
        profile.from = rows_signed(rows);
        profile.to = rows_signed(rows);
        uint32_t window =
            rows_unsigned(rows) == TIER_UPLOAD ? UPLOAD_WINDOW : profile.from / WINDOW_NS;
        g_snprintf(profile.id, sizeof profile.id, PROFILE_ID_FORMAT, window, rows_unsigned(rows));
        __int128 total = rows_wide_sum(rows);
        profile.total = CLAMP(total, INT64_MIN, INT64_MAX);
        g_array_append_val(list, profile);
    }
}

GArray *clickhouse_list(Store *store, const StoreQuery *query, GError **error)
{
    Reading reading = reading_begin(store, query);
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(StoredProfile));
    if (query->series->len)
        list_profiles(&reading, list);
    return reading_end(&reading, error) ? g_steal_pointer(&list) : NULL;
}

bool clickhouse_sample_labels(Store *store, const StoreQuery *query, const char *name,
                              GHashTable *found, GError **error)
{
    if (g_strcmp0(name, "namespace") == 0)
        return true;
    Reading reading = reading_begin(store, query);
    reading_choose(&reading, query->series);
    g_autoptr(LabelSets) sets = label_sets_new(&reading);
    label_sets_list(sets, name, found);
    return reading_end(&reading, error);
}
