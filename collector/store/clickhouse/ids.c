/* How stored profiles are told apart. */
#include <xxhash.h>

#include "collector/store/clickhouse/state.h"

void clickhouse_format_id(const StoredRow *row, char *text)
{
    uint64_t run = row->id[0], moved = row->id[1];
    uint32_t window = row->span ? row->start % NS_PER_HOUR / WINDOW_NS : IMPORT_WINDOW;
    if (moved)
        profile_id_format((ProfileId){moved >> 32, window, (uint32_t)moved}, text);
    else
        g_snprintf(text, STORE_ID_SIZE, "%08" PRIx32 "%016" PRIx64,
                   row->span ? (uint32_t)(row->start / WINDOW_NS) : UPLOAD_WINDOW, run);
}

uint64_t run_hash(const char *run_id)
{
    return XXH3_64bits(run_id, strlen(run_id));
}

uint64_t run_of_moved(ProfileId id)
{
    char text[STORE_ID_SIZE];
    profile_id_format(id, text);
    return run_hash(text);
}

bool clickhouse_find_import(ClickHouse *store, Import *import, GError **error)
{
    g_autofree char *sql = g_strdup_printf(
        "SELECT min(start), max(version) FROM profiles PREWHERE tier = %d AND run = %" PRIu64
        " AND hour >= %" PRId64 " GROUP BY run",
        TIER_UPLOAD, import->fingerprint, clickhouse_horizon(store) / NS_PER_HOUR);
    g_autoptr(Rows) rows = clickhouse_prepare(store, error)
                               ? connection_select(store->connection, (Statement){sql, "nn"}, error)
                               : NULL;
    if (rows_remain(rows)) {
        import->earlier_from = rows_signed(rows);
        clickhouse_format_id(&(StoredRow){.id = {import->fingerprint, rows_unsigned(rows)}},
                             import->id);
    }
    return rows;
}
