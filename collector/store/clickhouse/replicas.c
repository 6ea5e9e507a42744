/* A replica copies each entry of its table's log in Keeper to its own queue, and then fetches it.
 * So it has a write once it has read the log that far, and has no fetch of that age left. */
#include "collector/store/clickhouse/replicas.h"

#define PATIENCE NS_PER_SECOND
#define PAUSE_MS 25
#define TIMEOUT_MS 30000

/* A replica that is down answers no query either. */
#define SKIP_THOSE_AWAY                                                                            \
    "&skip_unavailable_shards=1&connections_with_failover_max_tries=1"                             \
    "&connect_timeout_with_failover_ms=300"

typedef struct {
    ClickHouse *store;
    int64_t deadline;
    GHashTable *log_ends; /* by replica and table, as first seen */
    uint64_t began;       /* the latest of the replicas' clocks then */
    GError *error;
} Wait;

/* An old server can ask only the one replica of each shard that it would read. */
static Rows *ask(Wait *wait, const char *columns, const char *what, const char *condition)
{
    const ClickHouseOptions *options = &wait->store->options;
    bool all = connection_is_current(wait->store->connection);
    g_autofree char *sql = g_strdup_printf(
        "SELECT %s FROM %s('%s', system.replicas) WHERE database = '%s' AND table IN"
        " ('profiles_local', 'names_local', 'slots_local', 'losses_local') AND %s AND %s",
        what, all ? "clusterAllReplicas" : "cluster", options->cluster, options->database,
        all ? "absolute_delay < " G_STRINGIFY(MAX_REPLICA_DELAY_SECONDS) : "1", condition);
    Statement statement = {sql, columns, .settings = all ? SKIP_THOSE_AWAY : NULL,
                           .timeout_ms = TIMEOUT_MS, .cancel = wait->store->stopping};
    return connection_select(wait->store->connection, statement, &wait->error);
}

/* A shard's only replica takes all its writes, and is left out. */
static bool logs_are_read(Wait *wait)
{
    g_autoptr(Rows) rows = ask(wait, "snnnn",
                               "replica_path, log_max_index, log_pointer, toUInt64(now()),"
                               " toUInt64(is_readonly OR is_session_expired)",
                               "total_replicas != 1");
    bool are_read = rows, is_first = !g_hash_table_size(wait->log_ends);
    while (rows_remain(rows)) {
        g_autofree char *replica = rows_text(rows);
        uint64_t last = rows_unsigned(rows), next = rows_unsigned(rows), now = rows_unsigned(rows);
        bool is_cut_off = rows_unsigned(rows);
        if (is_first) {
            g_hash_table_insert(wait->log_ends, g_strdup(replica), GSIZE_TO_POINTER(last));
            wait->began = MAX(wait->began, now);
        }
        last = GPOINTER_TO_SIZE(g_hash_table_lookup(wait->log_ends, replica));
        are_read &= !is_cut_off && (next > last || !last);
    }
    return are_read;
}

static bool queues_are_done(Wait *wait)
{
    if (!g_hash_table_size(wait->log_ends))
        return true;
    g_autofree char *condition = g_strdup_printf(
        "inserts_in_queue > 0 AND toUInt64(inserts_oldest_time) <= %" PRIu64, wait->began);
    g_autoptr(Rows) rows = ask(wait, "s", "replica_path", condition);
    while (rows_remain(rows)) {
        g_autofree char *replica = rows_text(rows);
        if (g_hash_table_contains(wait->log_ends, replica))
            return false;
    }
    return rows;
}

static bool await(Wait *wait, bool (*condition)(Wait *wait))
{
    while (!condition(wait))
        if (wait->error || time_monotonic() >= wait->deadline ||
            !cancel_sleep(wait->store->stopping, PAUSE_MS))
            return false;
    return true;
}

void replicas_await(ClickHouse *store, const StoreQuery *query)
{
    /* One request reads several times, and one look serves all that were asked before it. */
    if (!store->options.cluster || (query->now && query->now <= store->replicas_level_at))
        return;
    g_autoptr(GHashTable) log_ends = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    int64_t now = time_now(), waited = query->now ? MAX(now - query->now, 0) : 0;
    Wait wait = {store, time_monotonic() + PATIENCE - waited, log_ends};
    if (await(&wait, logs_are_read) && await(&wait, queues_are_done)) {
        store->replicas_level_at = now;
    } else if (wait.error) {
        store_warn(query,
                   "the answer may be behind, as ClickHouse's system.replicas cannot be "
                   "read: check its Keeper, and that Kiln's user may select from that table");
        g_debug("cannot ask the replicas: %s", wait.error->message);
        g_error_free(wait.error);
    } else {
        store_warn(query, "the answer may be behind: a replica of ClickHouse has yet to fetch the "
                          "latest writes");
    }
}
