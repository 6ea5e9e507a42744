/* Lists the series of every file, without reading their rows. */
#include "collector/store/embedded/state.h"

/* A file that cannot be read is left out, as it is of queries. */
static void read_series(Embedded *store, Partition *partition, SeriesWalk walk)
{
    Database *db = catalog_read(store->catalog, partition);
    sqlite3_stmt *rows = database_query(db, "SELECT key FROM series", NULL);
    while (database_next(db, rows))
        walk.visit(walk.data, database_text(rows, 0), partition->start / NS_PER_DAY);
    catalog_end_read(store->catalog, partition, db, NULL);
}

bool embedded_each_series(Store *base, SeriesWalk walk)
{
    Embedded *store = (Embedded *)base;
    g_autoptr(GArray) all = catalog_list(store->catalog);
    int64_t rolled_up_until = 0;
    for (const Listed *each = (Listed *)all->data; each < (Listed *)all->data + all->len; each++) {
        int64_t end = partition_end(each->partition);
        if (each->facts.state != PARTITION_READY ||
            (end <= rolled_up_until && each->facts.imports_from >= each->facts.imports_to))
            continue;
        read_series(store, each->partition, walk);
        if (partition_is_rollup(each->partition))
            rolled_up_until = MAX(rolled_up_until, end);
    }
    return true;
}
