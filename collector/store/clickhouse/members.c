#include "collector/store/members.h"

#include "collector/store/clickhouse/state.h"

#define TIMEOUT_MS 3000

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
