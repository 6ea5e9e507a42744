#include "collector/store/clickhouse/twins.h"

#include "lib/profile/intern.h"

typedef struct {
    uint64_t series;
    int64_t start, active;
    uint64_t total;
    uint64_t taken_by; /* a `version`; 0 for none yet */
} Likeness;

struct Twins {
    InternArray likenesses;
    GArray *runs; /* side by side with those; 0 once taken */
};

Twins *twins_read(ClickHouse *store, int64_t hour, GError **error)
{
    g_autofree char *sql = g_strdup_printf(
        "SELECT series, start, active, total, version, run FROM profiles FINAL WHERE tier = %d"
        " AND day = %" PRId64 " AND slot >= %" PRId64 " AND slot < %" PRId64 " AND part = 0",
        TIER_WINDOW, hour / NS_PER_DAY, hour / SLOT_NS, (hour + NS_PER_HOUR) / SLOT_NS);
    g_autoptr(Rows) rows = connection_select(store->connection, (Statement){sql, "nnnnnn"}, error);
    if (!rows)
        return NULL;

    Twins twins = {INTERN_ARRAY_OF(Likeness), numbers_new()};
    while (rows_remain(rows)) {
        Likeness likeness = {rows_unsigned(rows)};
        likeness.start = rows_signed(rows);
        likeness.active = rows_signed(rows);
        likeness.total = rows_unsigned(rows);
        likeness.taken_by = rows_unsigned(rows);
        intern_append(&twins.likenesses, &likeness);
        numbers_add(twins.runs, rows_unsigned(rows));
    }
    return g_memdup2(&twins, sizeof twins);
}

void twins_free(Twins *twins)
{
    intern_clear(&twins->likenesses);
    g_array_unref(twins->runs);
    g_free(twins);
}

void twins_replace(Twins *twins, BatchProfile *profile)
{
    if (!twins->runs->len)
        return;
    Likeness own = {series_hash(profile->series), profile->from, profile->active, 0,
                    profile->version};
    for (unsigned i = 0; i < profile->samples->len; i++)
        own.total += (uint64_t)g_array_index(profile->samples, Sample, i).value;

    uint32_t found = intern_find(&twins->likenesses, &own);
    own.taken_by = 0;
    if (found == INTERN_MISSING)
        found = intern_find(&twins->likenesses, &own);
    if (found == INTERN_MISSING || !numbers_at(twins->runs, found))
        return;
    profile->run = numbers_at(twins->runs, found);
    profile->part = 0;
    g_array_index(twins->runs, uint64_t, found) = 0;
}
