#include "collector/store/members.h"

#include "collector/store/clickhouse/state.h"

#define TIMEOUT_MS 3000

/* A secret is listed as an address in a group of its own, so the table needs no column for it. */
static char *secret_group(const char *group, const char *address)
{
    return g_strconcat(group, SERIES_SEPARATOR "secret" SERIES_SEPARATOR, address, NULL);
}

/* As data, not as SQL, which logs and errors repeat. */
static bool put_secret(ClickHouse *store, const char *group, const Member *member, GError **error)
{
    g_autofree char *name = secret_group(group, member->address);
    g_autoptr(GString) row = g_string_new(NULL);
    put_bytes(row, name, strlen(name));
    put_bytes(row, member->secret, strlen(member->secret));
    PUT(row, int64_t, time_now());
    Statement statement = {"INSERT INTO collectors (peer_group, address, version) FORMAT RowBinary",
                           .rows = row, .timeout_ms = TIMEOUT_MS};
    return connection_run(store->connection, statement, error);
}

char *members_secret(Store *base, const char *group, const char *address, GError **error)
{
    g_autofree char *name = secret_group(group, address), *name_sql = sql_text(name);
    g_autofree char *sql = g_strdup_printf(
        "SELECT address FROM collectors WHERE peer_group = %s ORDER BY version DESC LIMIT 1",
        name_sql);
    g_autoptr(Rows) rows = connection_select(
        ((ClickHouse *)base)->connection, (Statement){sql, "s", .timeout_ms = TIMEOUT_MS}, error);
    return rows_remain(rows) ? rows_text(rows) : rows ? g_strdup("") : NULL;
}

bool members_announce(Store *base, const char *group, const Member *member, bool present,
                      GError **error)
{
    ClickHouse *store = (ClickHouse *)base;
    g_autofree char *group_sql = sql_text(group), *address_sql = sql_text(member->address);
    g_autofree char *sql = g_strdup_printf(
        "INSERT INTO collectors (peer_group, address, version, scrapes, present, seen)"
        " SELECT %s AS g, %s AS a, toInt64(%" PRId64 "), toUInt8(%d) AS s, toUInt8(%d) AS p, now()",
        group_sql, address_sql, time_now(), member->scrapes, present);
    return clickhouse_prepare(store, error) &&
           (!present || put_secret(store, group, member, error)) &&
           connection_run(store->connection, (Statement){sql, .timeout_ms = TIMEOUT_MS}, error);
}

static void member_clear(void *member)
{
    g_free(((Member *)member)->address);
}

GArray *members_list(Store *base, const char *group, GError **error)
{
    ClickHouse *store = (ClickHouse *)base;
    g_autofree char *group_sql = sql_text(group);
    g_autofree char *sql =
        g_strdup_printf("SELECT address, toUInt64(argMax(scrapes, version)) FROM collectors"
                        " WHERE peer_group = %s AND seen > now() - %d GROUP BY address"
                        " HAVING argMax(present, version) = 1 ORDER BY address",
                        group_sql, MEMBER_EXPIRY_SECONDS);
    Statement statement = {sql, "sn", .timeout_ms = TIMEOUT_MS};
    g_autoptr(Rows) rows = clickhouse_prepare(store, error)
                               ? connection_select(store->connection, statement, error)
                               : NULL;
    if (!rows)
        return NULL;
    GArray *members = g_array_new(FALSE, FALSE, sizeof(Member));
    g_array_set_clear_func(members, member_clear);
    while (rows_remain(rows)) {
        Member member = {rows_text(rows)};
        member.scrapes = rows_unsigned(rows);
        g_array_append_val(members, member);
    }
    return members;
}
