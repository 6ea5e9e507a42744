/* Tells a query's reader what the agents could not deliver. */
#include "collector/store/embedded/scan.h"

#include <inttypes.h>

#define MAX_NAMED_NODES 3

typedef struct {
    int64_t amount;
    GHashTable *nodes;
} Loss;

static void add_loss(Loss *loss, const char *node, int64_t amount)
{
    if (amount <= 0)
        return;
    loss->amount += MIN(amount, UINT32_MAX);
    g_hash_table_add(loss->nodes, g_strdup(node));
}

static void warn(const StoreQuery *query, const Loss *loss, const char *thing)
{
    if (!loss->amount)
        return;
    g_autoptr(GList) nodes = g_list_sort(g_hash_table_get_keys(loss->nodes), (GCompareFunc)strcmp);
    g_autoptr(GString) names = g_string_new(NULL);
    unsigned named = 0, count = g_hash_table_size(loss->nodes);
    for (GList *node = nodes; node && named < MAX_NAMED_NODES; node = node->next)
        g_string_append_printf(names, "%s%s", named++ ? ", " : "", (const char *)node->data);
    if (count > named)
        g_string_append_printf(names, " and %u more", count - named);
    store_warn(query, "the %s on %s dropped %" PRId64 " %s%s in this range, so totals are too low",
               count == 1 ? "agent" : "agents", names->str, loss->amount, thing,
               loss->amount == 1 ? "" : "s");
}

static void read_losses(Scan *scan, Partition *partition, GHashTable *nodes, Loss *windows,
                        Loss *samples)
{
    Source source = {partition};
    Database *db = scan_open(scan, &source);
    sqlite3_stmt *rows = database_query(
        db,
        "SELECT node, min(windows, (min(end, ?2) - max(start, ?1)) / ?3), samples"
        " FROM losses WHERE end > ?1 AND start < ?2",
        VALUES(NUMBER(scan->query->from), NUMBER(scan->query->to), NUMBER(WINDOW_NS)));
    while (database_next(db, rows) && scan_charge(scan, STORE_ROW_COST)) {
        const char *node = database_text(rows, 0);
        if (!g_hash_table_contains(nodes, node))
            continue;
        add_loss(windows, node, sqlite3_column_int64(rows, 1));
        add_loss(samples, node, sqlite3_column_int64(rows, 2));
    }
    scan_close(scan, &source);
}

void scan_warn_of_losses(Scan *scan)
{
    const StoreQuery *query = scan->query;
    if (query->ids)
        return;
    g_autoptr(GHashTable) nodes = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < query->series->len; i++)
        g_hash_table_add(nodes, (char *)series_agent_node(query->series->pdata[i]));

    /* A gap is reported by the window after it, which may be in a later hour. */
    Loss windows = {.nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    Loss samples = {.nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    g_autoptr(GArray) all = catalog_list(scan->store->catalog);
    for (unsigned i = 0; i < all->len && !scan->error; i++) {
        const Listed *listed = &g_array_index(all, Listed, i);
        if (listed->facts.has_losses && listed->facts.state == PARTITION_READY &&
            partition_end(listed->partition) > query->from &&
            listed->partition->start - NS_PER_DAY < query->to)
            read_losses(scan, listed->partition, nodes, &windows, &samples);
    }
    if (!scan->error) {
        warn(query, &windows, "window");
        warn(query, &samples, "sample");
    }
    g_hash_table_unref(windows.nodes);
    g_hash_table_unref(samples.nodes);
}
