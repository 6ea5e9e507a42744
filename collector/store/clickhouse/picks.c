#include "collector/store/clickhouse/picks.h"

struct Picks {
    Reading *reading;
    const GPtrArray *rows;
    GArray *order; /* of indexes, by tier and time */
    unsigned most, next;
    GString *clause;
};

static int compare_rows(const void *a, const void *b, void *rows)
{
    const StoredRow *left = ((GPtrArray *)rows)->pdata[*(const uint64_t *)a];
    const StoredRow *right = ((GPtrArray *)rows)->pdata[*(const uint64_t *)b];
    if (left->span != right->span)
        return left->span < right->span ? -1 : 1;
    return (left->start > right->start) - (left->start < right->start);
}

Picks *picks_new(Reading *reading, const GPtrArray *rows, unsigned most)
{
    Picks picks = {reading, rows, numbers_new(), most, .clause = g_string_new(NULL)};
    for (unsigned i = 0; i < rows->len; i++)
        numbers_add(picks.order, i);
    g_array_sort_with_data(picks.order, compare_rows, (GPtrArray *)rows);
    return g_memdup2(&picks, sizeof picks);
}

void picks_free(Picks *picks)
{
    g_array_unref(picks->order);
    g_string_free(picks->clause, TRUE);
    g_free(picks);
}

static Tier tier_of(const StoredRow *row)
{
    Tier tier = TIER_WINDOW;
    while (tier < TIER_UPLOAD && tier_span(tier) != row->span)
        tier++;
    return tier;
}

static void append_in(GString *sql, const char *column, GArray *numbers)
{
    numbers_distinct(numbers);
    g_autofree char *condition = sql_in(column, numbers);
    g_string_append_printf(sql, " AND %s", condition);
}

/* Narrows the read by the table's own order. */
static void append_bounds(const Picks *picks, const GPtrArray *rows, Tier tier, GString *sql)
{
    g_autoptr(GArray) services = numbers_new();
    g_autoptr(GArray) series = numbers_new();
    g_autoptr(GArray) days = numbers_new();
    g_autoptr(GArray) slots = numbers_new();
    for (unsigned i = 0; i < rows->len; i++) {
        const StoredRow *row = rows->pdata[i];
        numbers_add(services, numbers_at(picks->reading->service_hashes, row->place));
        numbers_add(series, numbers_at(picks->reading->series_hashes, row->place));
        if (i && row->start == ((const StoredRow *)rows->pdata[i - 1])->start)
            continue;
        numbers_add(days, row->start / NS_PER_DAY);
        for (int64_t time = row->start; time == row->start || time < row->start + row->span;
             time += SLOT_NS)
            numbers_add(slots, time / SLOT_NS);
    }
    g_string_append_printf(sql, "tier = %d", tier);
    if (tier != TIER_UPLOAD)
        append_in(sql, "day", days);
    append_in(sql, "service", services);
    append_in(sql, "slot", slots);
    append_in(sql, "series", series);
}

static void append_weights(GString *sql, const char *key, const GPtrArray *rows)
{
    g_string_append_printf(sql, "transform(%s, [", key);
    for (unsigned i = 0; i < rows->len; i++)
        g_string_append_printf(sql, "%s%" PRIu64, i ? "," : "", ((StoredRow *)rows->pdata[i])->key);
    g_string_append(sql, "], [");
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    for (unsigned i = 0; i < rows->len; i++)
        g_string_append_printf(
            sql, "%s%s", i ? "," : "",
            g_ascii_formatd(text, sizeof text, "%.17e", ((StoredRow *)rows->pdata[i])->weight));
    g_string_append(sql, "], 0.0)");
}

const char *picks_next(Picks *picks, bool weights)
{
    Reading *reading = picks->reading;
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    g_autoptr(GArray) keys = numbers_new();
    g_autoptr(GArray) indexes = numbers_new();
    for (; picks->next < picks->order->len && rows->len < picks->most; picks->next++) {
        StoredRow *row = picks->rows->pdata[numbers_at(picks->order, picks->next)];
        if (rows->len && row->span != ((StoredRow *)rows->pdata[0])->span)
            break;
        g_ptr_array_add(rows, row);
        numbers_add(keys, row->key);
        numbers_add(indexes, numbers_at(picks->order, picks->next));
    }
    if (!rows->len || reading->error)
        return NULL;

    /* A roll-up of sums has samples only for its whole cohort, so the series' windows answer. */
    const StoredRow *first = rows->pdata[0];
    bool sums = ((const Series *)reading->series->pdata[first->place])->type.kind == TYPE_SUM;
    const char *key = first->span <= WINDOW_NS
                          ? ROW_KEY
                          : reading_format(reading,
                                           "cityHash64(series, toInt64(start - start %% %" PRId64
                                           "), toUInt64(0), toUInt32(0))",
                                           first->span);
    g_autoptr(GString) condition = g_string_new(NULL);
    append_bounds(picks, rows, sums && first->span ? TIER_WINDOW : tier_of(first), condition);
    g_autofree char *among = sql_in(key, keys);
    g_string_append_printf(condition, " AND %s", among);

    g_autoptr(Rows) size = reading_select(
        reading, "n", "SELECT sum(entries) FROM profiles PREWHERE %s", condition->str);
    reading_charge(reading, 0, rows_remain(size) ? rows_unsigned(size) : 0);

    GString *sql = g_string_assign(picks->clause, "FROM (SELECT ");
    g_autofree char *index = weights ? NULL : sql_lookup(key, keys, indexes);
    if (weights)
        append_weights(sql, key, rows);
    g_string_append_printf(sql,
                           "%s AS pick, cohort, stacks, label_sets, amounts FROM profiles FINAL"
                           " PREWHERE %s) " EACH_SAMPLE,
                           index ?: "", condition->str);
    return reading->error ? NULL : sql->str;
}
