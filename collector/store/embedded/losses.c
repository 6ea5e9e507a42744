/* Reads what the agents could not deliver, and what the store had no room for. */
#include "collector/store/embedded/resolution.h"
#include "collector/store/embedded/scan.h"

StoredLoss scan_loss_at(sqlite3_stmt *rows)
{
    return (StoredLoss){database_text(rows, 0), sqlite3_column_int64(rows, 1),
                        sqlite3_column_int64(rows, 2), sqlite3_column_int64(rows, 3),
                        sqlite3_column_int64(rows, 4)};
}

static void read_losses(Scan *scan, Partition *partition, LossReport *report)
{
    Source source = {partition};
    Database *db = scan_open(scan, &source);
    sqlite3_stmt *rows = database_query(db, "SELECT * FROM losses WHERE end > ? AND start < ?",
                                        VALUES(NUMBER(scan->query->from), NUMBER(scan->query->to)));
    while (database_next(db, rows) && scan_charge(scan, STORE_ROW_COST))
        loss_report_add(report, scan_loss_at(rows));
    scan_close(scan, &source);
}

static void warn_of_losses(Scan *scan)
{
    const StoreQuery *query = scan->query;
    /* A gap is reported by the window after it, which may be in a later hour. */
    g_autoptr(LossReport) report = loss_report_new(query);
    g_autoptr(GArray) all = catalog_list(scan->store->catalog);
    for (unsigned i = 0; i < all->len && !scan->error; i++) {
        const Listed *listed = &g_array_index(all, Listed, i);
        if (listed->facts.has_losses && listed->facts.state == PARTITION_READY &&
            partition_end(listed->partition) > query->from &&
            listed->partition->start - NS_PER_DAY < query->to)
            read_losses(scan, listed->partition, report);
    }
    if (!scan->error)
        loss_report_warn(report);
}

bool embedded_warn_of_losses(Store *store, const StoreQuery *query, GError **error)
{
    Scan scan = scan_begin(store, query, detail_by_step(0));
    g_autoptr(GHashTable) namespaces = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < query->series->len; i++)
        g_hash_table_add(namespaces, (char *)labels_get(((Series *)query->series->pdata[i])->labels,
                                                        "namespace"));
    if (!query->ids) {
        warn_of_losses(&scan);
        resolution_warn(scan.store->catalog, query, namespaces);
    }
    return scan_end(&scan, error);
}
