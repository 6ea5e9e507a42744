#include "collector/store/clickhouse/reading.h"

#include <math.h>

#include "collector/store/loss_report.h"
#include "lib/base/reserve.h"

#define BYTES_BETWEEN_CHECKS ((size_t)1 << 20)

Reading reading_begin(Store *base, const StoreQuery *query, Detail detail)
{
    ClickHouse *store = (ClickHouse *)base;
    int64_t horizon = clickhouse_horizon(store);
    Reading reading = {store, query, detail, MAX(query->from - detail.reach, horizon),
                       g_ptr_array_new_with_free_func(g_free)};
    if (query->from < horizon && !query->ids)
        store_warn_of_retention(query, horizon,
                                reading_hold(&reading, duration_format(store->options.retention)));
    clickhouse_prepare(store, &reading.error);
    return reading;
}

bool reading_end(Reading *reading, GError **error)
{
    g_ptr_array_unref(reading->held);
    g_clear_pointer(&reading->stretches, g_array_unref);
    if (reading->series) {
        g_array_unref(reading->series_hashes);
        g_array_unref(reading->service_hashes);
        g_array_unref(reading->cohort_hashes);
        g_array_unref(reading->services);
        g_hash_table_unref(reading->places);
    }
    if (!reading->error && reading->query->selector)
        selector_check(reading->query->selector, &reading->error);
    if (!reading->error)
        return true;
    g_propagate_error(error, reading->error);
    return false;
}

const char *reading_hold(Reading *reading, char *text)
{
    g_ptr_array_add(reading->held, text);
    return text;
}

const char *reading_format(Reading *reading, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return reading_hold(reading, text);
}

Rows *reading_select(Reading *reading, const char *columns, const char *format, ...)
{
    if (reading->error)
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sql = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    Statement statement = {sql, columns, .cancel = reading->store->stopping,
                           .query = reading->query, .limits = &reading->store->base.limits};
    return connection_select(reading->store->connection, statement, &reading->error);
}

bool reading_next(Reading *reading, const Rows *rows)
{
    if (reading->error || !rows_remain(rows))
        return false;
    if ((uintptr_t)rows->at - reading->checked_at < BYTES_BETWEEN_CHECKS)
        return true;
    reading->checked_at = (uintptr_t)rows->at;
    return memory_reserve(0, &reading->error);
}

const char *reading_names(Reading *reading, NameKind kind, const GArray *services)
{
    const StoreQuery *query = reading->query;
    int64_t first = MAX(query->from - reading->detail.reach, 0), last = MAX(query->to - 1, 0);
    int64_t first_hour = kind == NAME_LABEL_SET ? first / NS_PER_HOUR : first / NS_PER_DAY * 24;
    return reading_format(reading,
                          "kind = %d AND (upload = 1 OR day >= %" PRId64 " AND day <= %" PRId64
                          " AND hour >= %" PRId64 ") AND hour <= %" PRId64 " AND %s",
                          kind, reading->from / NS_PER_DAY, last / NS_PER_DAY, first_hour,
                          last / NS_PER_HOUR,
                          services ? reading_hold(reading, sql_in("service", services)) : "1");
}

void reading_choose(Reading *reading, const GPtrArray *series)
{
    reading->series = series;
    reading->series_hashes = numbers_new();
    reading->service_hashes = numbers_new();
    reading->cohort_hashes = numbers_new();
    reading->places = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < series->len; i++) {
        uint64_t hash = series_hash(series->pdata[i]);
        numbers_add(reading->series_hashes, hash);
        numbers_add(reading->service_hashes, service_hash(series->pdata[i]));
        numbers_add(reading->cohort_hashes, cohort_hash(series->pdata[i]));
        g_hash_table_insert(reading->places, GSIZE_TO_POINTER(hash), GUINT_TO_POINTER(i + 1));
    }
    reading->services = g_array_copy(reading->service_hashes);
    numbers_distinct(reading->services);
}

uint64_t reading_index(Reading *reading, uint64_t number, uint64_t count)
{
    if (number < count)
        return number;
    fail_with(reading->error ? NULL : &reading->error, KILN_ERROR_FAILED,
              "ClickHouse answered with rows that were not asked for");
    return 0;
}

uint32_t reading_place(Reading *reading, uint64_t hash)
{
    uint32_t found = GPOINTER_TO_UINT(g_hash_table_lookup(reading->places, GSIZE_TO_POINTER(hash)));
    return reading_index(reading, found - 1, reading->series->len);
}

void reading_charge(Reading *reading, uint64_t rows, uint64_t samples)
{
    ClickHouse *store = reading->store;
    reading->cost += rows * STORE_ROW_COST + samples;
    if (reading->error)
        return;
    if (reading->cost + reading->series->len * STORE_ROW_COST > reading->query->max_cost) {
        store_refuse_cost(reading->query, &reading->error);
    } else if (memory_reserve(0, &reading->error)) {
        clickhouse_count(store, &store->counters.rows_read, rows);
        clickhouse_count(store, &store->counters.samples_read, samples);
    }
}

GArray *reading_survey(Reading *reading, bool by_step)
{
    g_autoptr(Rows) rows = reading_select(
        reading, "nnnnnn",
        "SELECT series, %s AS step, min(start), max(stop), sum(toFloat64(active)),"
        " countIf(windows > 0) FROM profiles FINAL PREWHERE %s GROUP BY series%s",
        by_step ? reading->step : "toUInt64(0)", reading->rows, by_step ? ", step" : "");
    GArray *found = g_array_new(FALSE, FALSE, sizeof(Presence));
    uint64_t profiles = 0;
    while (reading_next(reading, rows)) {
        Presence presence = {reading_place(reading, rows_unsigned(rows))};
        presence.step = rows_unsigned(rows);
        presence.from = rows_signed(rows);
        presence.to = rows_signed(rows);
        double active = rows_real(rows);
        presence.active = active < 0x1p63 ? (int64_t)active : INT64_MAX;
        profiles += rows_unsigned(rows);
        g_array_append_val(found, presence);
    }
    reading_charge(reading, profiles, 0);
    return found;
}

static void warn_of_losses(Reading *reading)
{
    const StoreQuery *query = reading->query;
    g_autoptr(Rows) rows =
        reading_select(reading, "snnnn",
                       "SELECT node, start, stop, windows, samples FROM losses FINAL"
                       " WHERE stop > %" PRId64 " AND start < %" PRId64,
                       reading->from, query->to);
    g_autoptr(LossReport) report = loss_report_new(query);
    while (rows_remain(rows)) {
        g_autofree char *node = rows_text(rows);
        StoredLoss loss = {node};
        loss.from = rows_signed(rows);
        loss.to = rows_signed(rows);
        loss.windows = rows_signed(rows);
        loss.samples = rows_signed(rows);
        loss_report_add(report, loss);
    }
    loss_report_warn(report);
}

bool clickhouse_warn_of_losses(Store *store, const StoreQuery *query, GError **error)
{
    Reading reading = reading_begin(store, query, detail_by_step(0));
    if (!query->ids)
        warn_of_losses(&reading);
    return reading_end(&reading, error);
}

__int128 rows_wide_sum(Rows *rows)
{
    int64_t wrapped = rows_signed(rows);
    double wraps = (rows_real(rows) - (double)wrapped) / 0x1p64;
    return wrapped + (fabs(wraps) < 0x1p40 ? llround(wraps) : 0) * ((__int128)1 << 64);
}
