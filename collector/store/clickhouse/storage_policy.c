#include "collector/store/clickhouse/storage_policy.h"

#define FLAG "--clickhouse-storage-policy: "

/* The others are small, and read by every query. */
static const char *const LARGE_TABLES[] = {"profiles", "names"};

static char *last_volume(ClickHouse *store, GError **error)
{
    const ClickHouseOptions *options = &store->options;
    if (!connection_is_current(store->connection)) {
        fail_with(error, KILN_ERROR_FAILED, FLAG "it needs ClickHouse 24 or later");
        return NULL;
    }
    g_autofree char *sql = g_strdup_printf("SELECT volume_name FROM system.storage_policies WHERE"
                                           " policy_name = '%s' ORDER BY volume_priority DESC",
                                           options->storage_policy);
    g_autoptr(Rows) rows = connection_select(
        store->connection, (Statement){sql, "s", .cancel = store->stopping}, error);
    if (!rows)
        return NULL;
    g_autofree char *volume = rows->count > 1 ? rows_text(rows) : NULL;
    if (volume && !strpbrk(volume, "'\\"))
        return g_steal_pointer(&volume);
    fail_with(error, KILN_ERROR_FAILED,
              FLAG "ClickHouse has no policy \"%s\" with a second volume to move data to",
              options->storage_policy);
    return NULL;
}

/* `rule` is as ClickHouse writes it back, or NULL. */
static bool apply_to(ClickHouse *store, const char *name, const char *rule, GError **error)
{
    const ClickHouseOptions *options = &store->options;
    g_autofree char *table = g_strconcat(name, options->cluster ? "_local" : NULL, NULL);
    g_autofree char *sql = g_strdup_printf("SELECT storage_policy, engine_full FROM system.tables"
                                           " WHERE database = '%s' AND name = '%s'",
                                           options->database, table);
    g_autoptr(Rows) rows = connection_select(
        store->connection, (Statement){sql, "ss", .cancel = store->stopping}, error);
    if (!rows_remain(rows))
        return rows;
    g_autofree char *policy = rows_text(rows), *definition = rows_text(rows);

    /* The second setting spares a new rule from rewriting the data. */
    g_autofree char *settings = g_strdup_printf(
        "MODIFY SETTING storage_policy = '%s', materialize_ttl_recalculate_only = 1",
        options->storage_policy);
    g_autofree char *ttl = g_strconcat("MODIFY TTL ", rule, NULL);
    return (g_str_equal(policy, options->storage_policy) ||
            schema_alter(store->connection, options, table, settings, store->stopping, error)) &&
           (!rule || strstr(definition, rule) ||
            schema_alter(store->connection, options, table, ttl, store->stopping, error));
}

bool storage_policy_apply(ClickHouse *store, GError **error)
{
    const ClickHouseOptions *options = &store->options;
    if (!options->storage_policy)
        return true;
    g_autofree char *volume = last_volume(store, error);
    if (!volume)
        return false;
    g_autofree char *rule =
        options->move_after
            ? g_strdup_printf("toDateTime(((day + 1) * 86400) + %" PRId64 ") TO VOLUME '%s'",
                              options->move_after / NS_PER_SECOND, volume)
            : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(LARGE_TABLES); i++) {
        if (!apply_to(store, LARGE_TABLES[i], rule, error)) {
            g_prefix_error(error, FLAG);
            return false;
        }
    }
    return true;
}
