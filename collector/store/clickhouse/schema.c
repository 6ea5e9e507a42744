#include "collector/store/clickhouse/schema.h"

#include "collector/store/clickhouse/sql.h"
#include "lib/base/backoff.h"

#define ATTEMPTS 4
#define CHECK_TIMEOUT_MS 10000

typedef struct {
    unsigned version; /* of the schema that brought it */
    const char *name;
    const char *columns; /* "~" stands for the codec of a large column */
    const char *engine, *version_column;
    const char *order;
    const char *sharding; /* rows with one key must meet on one shard */
    bool by_day;
    unsigned granularity;
} Table;

/* A later version adds tables at the end, or statements that are safe to repeat in `upgrade`.
 * `facts` is the last of the first version: where it exists, so do the others. */
static const Table TABLES[] = {
    {1, "slots",
     "tier UInt8, day UInt32, service UInt64, start Int64, built UInt64, writes UInt64,"
     " nonce UInt64, entries UInt64, magnitude Float64",
     "Summing", "", "day, service, tier, start, built", "service", true, 1024},
    {1, "profiles",
     "tier UInt8, day UInt32, service UInt64, slot UInt32, series UInt64 ~, start Int64 ~,"
     " run UInt64 ~, part UInt32, version UInt64, cohort UInt64, hour UInt32, stop Int64 ~,"
     " windows Int64, active Int64, total Int64 ~, estimate Float64 ~, entries UInt64 ~,"
     " stacks Array(UInt64) ~, label_sets Array(UInt64) ~, amounts Array(Int64) ~",
     "Replacing", "version", "tier, day, service, slot, series, start, run, part", "series", true,
     128},
    {1, "names",
     "upload UInt8, day UInt32, kind UInt8, service UInt64, hash UInt64, hour UInt32,"
     " data String ~",
     "Replacing", "", "upload, day, kind, service, hash, hour", "hash", true, 256},
    {1, "losses",
     "day UInt32, run UInt64, node String, start Int64, stop Int64, windows Int64, samples Int64",
     "Replacing", "", "stop, run, start", "run", true, 8192},
    {1, "maintainers", "day UInt32, id UInt64, seen Int64", "Replacing", "seen", "id", "id", true,
     8192},
    {1, "collectors",
     "peer_group String, address String, version Int64, scrapes UInt8, present UInt8,"
     " seen DateTime",
     "Replacing", "version", "peer_group, address", "cityHash64(address)", false, 8192},
    {1, "facts", "name String, value UInt64", "Replacing", "value", "name", "cityHash64(name)",
     false, 8192},
};

typedef struct {
    Connection *connection;
    const ClickHouseOptions *options;
    const Cancel *cancel;
} Schema;

int64_t tier_span(Tier tier)
{
    static const int64_t spans[] = {WINDOW_NS, SLOT_NS, NS_PER_HOUR, NS_PER_DAY};
    return spans[tier];
}

void slot_row_put(GString *out, SlotRow row)
{
    PUT(out, uint8_t, row.tier);
    PUT(out, uint32_t, row.start / NS_PER_DAY);
    PUT(out, uint64_t, row.service);
    PUT(out, int64_t, row.start - row.start % tier_span(row.tier));
    PUT(out, uint64_t, row.built);
    PUT(out, uint64_t, !row.built); /* writes */
    /* ClickHouse drops an insert that equals an earlier one, and a row that sums to nothing. */
    PUT(out, uint64_t, g_random_int() + UINT64_C(1));
    PUT(out, uint64_t, row.entries);
    PUT(out, double, row.magnitude);
}

/* Runs "VERB DATABASE[.TABLE] REST" on every server. */
static bool run_everywhere(const Schema *schema, const char *verb, const char *table,
                           const char *rest, const char *settings, GError **error)
{
    const ClickHouseOptions *options = schema->options;
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "%s `%s`%s%s", verb, options->database, table ? "." : "", table ?: "");
    if (options->cluster)
        g_string_append_printf(sql, " ON CLUSTER '%s'", options->cluster);
    g_string_append_printf(sql, " %s", rest);
    Statement statement = {sql->str, .settings = settings, .before_database = true,
                           .cancel = schema->cancel};
    return connection_run(schema->connection, statement, error);
}

/* The table that holds a server's own rows. */
static char *local_name(const Schema *schema, const Table *table)
{
    return g_strconcat(table->name, schema->options->cluster ? "_local" : NULL, NULL);
}

static void append_engine(GString *sql, const Schema *schema, const Table *table)
{
    if (schema->options->cluster)
        g_string_append_printf(
            sql,
            " ENGINE = Replicated%sMergeTree('/clickhouse/tables/{shard}/%s/%s', '{replica}'%s",
            table->engine, schema->options->database, table->name,
            *table->version_column ? ", " : "");
    else
        g_string_append_printf(sql, " ENGINE = %sMergeTree(", table->engine);
    g_string_append_printf(sql, "%s) %s ORDER BY (%s) SETTINGS index_granularity = %u",
                           table->version_column, table->by_day ? "PARTITION BY day" : "",
                           table->order, table->granularity);
    if (connection_is_current(schema->connection))
        g_string_append(sql, ", fsync_after_insert = 1, fsync_part_directory = 1,"
                             " min_rows_to_fsync_after_merge = 1");
}

static bool create_table(const Schema *schema, const Table *table, GError **error)
{
    static const char create[] = "CREATE TABLE IF NOT EXISTS";
    const ClickHouseOptions *options = schema->options;
    g_autofree char *local = local_name(schema, table);
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "(%s)", table->columns);
    g_string_replace(sql, "~", connection_is_current(schema->connection) ? "CODEC(ZSTD)" : "", 0);
    size_t columns_end = sql->len;
    append_engine(sql, schema, table);
    if (!run_everywhere(schema, create, local, sql->str, NULL, error))
        return false;
    if (!options->cluster)
        return true;

    g_string_append_printf(g_string_truncate(sql, columns_end),
                           " ENGINE = Distributed('%s', '%s', '%s', %s)", options->cluster,
                           options->database, local, table->sharding);
    return run_everywhere(schema, create, table->name, sql->str, NULL, error);
}

static bool upgrade(const Schema *schema, uint64_t from, GError **error)
{
    /* Only if it is missing: a user who was given a database need not be allowed to make one. */
    g_autofree char *sql = g_strdup_printf("SELECT name FROM system.databases WHERE name = '%s'",
                                           schema->options->database);
    g_autoptr(Rows) found = connection_select(
        schema->connection, (Statement){sql, "s", .before_database = true}, error);
    if (!found || (!found->count &&
                   !run_everywhere(schema, "CREATE DATABASE IF NOT EXISTS", NULL, "", NULL, error)))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(TABLES); i++)
        if (TABLES[i].version > from && !create_table(schema, &TABLES[i], error))
            return false;
    return facts_put(schema->connection, FACT_MADE, time_now(), error) &&
           facts_put(schema->connection, "schema", SCHEMA_VERSION, error);
}

/* Looks at the first table, so that a schema that is half made shows too. */
static bool check_cluster(const Schema *schema, const char *engine, GError **error)
{
    const ClickHouseOptions *options = schema->options;
    bool sharded = g_str_equal(engine, "Distributed");
    return sharded == !!options->cluster ||
           fail_with(error, KILN_ERROR_FAILED,
                     "the database %s was made %s --clickhouse-cluster: %s that flag, or use "
                     "another database",
                     options->database, sharded ? "with" : "without", sharded ? "add" : "remove");
}

static bool read_version(const Schema *schema, uint64_t *version, GError **error)
{
    g_autofree char *sql = g_strdup_printf(
        "SELECT name, engine FROM system.tables WHERE database = '%s' AND name IN ('%s', 'facts')",
        schema->options->database, TABLES[0].name);
    Statement statement = {sql, "ss", .before_database = true, .timeout_ms = CHECK_TIMEOUT_MS,
                           .cancel = schema->cancel};
    g_autoptr(Rows) rows = connection_select(schema->connection, statement, error);
    *version = 0;
    while (rows_remain(rows)) {
        g_autofree char *name = rows_text(rows);
        g_autofree char *engine = rows_text(rows);
        if (!check_cluster(schema, engine, error) ||
            (g_str_equal(name, "facts") &&
             !facts_get(schema->connection, "schema", schema->cancel, version, error)))
            return false;
    }
    return rows && (*version <= SCHEMA_VERSION ||
                    fail_with(error, KILN_ERROR_FAILED,
                              "the database %s has schema %" PRIu64 ", and this Kiln knows only "
                              "%d: run the newer Kiln",
                              schema->options->database, *version, SCHEMA_VERSION));
}

bool schema_prepare(Connection *connection, const ClickHouseOptions *options, const Cancel *cancel,
                    GError **error)
{
    Schema schema = {connection, options, cancel};
    Backoff backoff = {100, 1000};
    if (!connection_greet(connection, cancel, error))
        return false;

    /* Each step is safe to repeat, though ClickHouse may fail one of two that run at once. */
    for (uint64_t version; read_version(&schema, &version, error);) {
        g_autoptr(GError) cause = NULL;
        if (version == SCHEMA_VERSION || upgrade(&schema, version, &cause))
            return true;
        if (cause->code != KILN_ERROR_UNAVAILABLE || backoff.failures == ATTEMPTS - 1 ||
            !cancel_sleep(cancel, backoff_next_ms(&backoff))) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
    }
    return false;
}

bool schema_drop_days(Connection *connection, const ClickHouseOptions *options, int64_t day,
                      const Cancel *cancel, uint64_t *dropped, GError **error)
{
    Schema schema = {connection, options, cancel};
    const char *settings =
        connection_is_current(connection) ? "&max_partition_size_to_drop=0" : NULL;
    for (const Table *table = TABLES; table < TABLES + G_N_ELEMENTS(TABLES); table++) {
        if (!table->by_day)
            continue;
        g_autofree char *local = local_name(&schema, table);
        g_autofree char *sql = g_strdup_printf(
            "SELECT DISTINCT toInt64(day) FROM %s WHERE day < %" PRId64, table->name, day);
        g_autoptr(Rows) days =
            connection_select(connection, (Statement){sql, "n", .cancel = cancel}, error);
        if (!days)
            return false;
        for (; rows_remain(days); ++*dropped) {
            g_autofree char *drop = g_strdup_printf("DROP PARTITION %" PRId64, rows_signed(days));
            if (!run_everywhere(&schema, "ALTER TABLE", local, drop, settings, error))
                return false;
        }
    }
    return true;
}

bool schema_alter(Connection *connection, const ClickHouseOptions *options, const char *table,
                  const char *change, const Cancel *cancel, GError **error)
{
    return run_everywhere(&(Schema){connection, options, cancel}, "ALTER TABLE", table, change,
                          NULL, error);
}

bool facts_get(Connection *connection, const char *name, const Cancel *cancel, uint64_t *value,
               GError **error)
{
    g_autofree char *text = sql_text(name);
    g_autofree char *sql = g_strdup_printf("SELECT max(value) FROM facts WHERE name = %s", text);
    Statement statement = {sql, "n", .timeout_ms = CHECK_TIMEOUT_MS, .cancel = cancel};
    g_autoptr(Rows) rows = connection_select(connection, statement, error);
    *value = rows_remain(rows) ? rows_unsigned(rows) : 0;
    return rows;
}

void facts_add(GString *rows, const char *name, uint64_t value)
{
    put_bytes(rows, name, strlen(name));
    PUT(rows, uint64_t, value);
}

bool facts_put(Connection *connection, const char *name, uint64_t value, GError **error)
{
    g_autoptr(GString) row = g_string_new(NULL);
    facts_add(row, name, value);
    return connection_insert(connection, "facts", row, error);
}
