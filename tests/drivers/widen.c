/* widen FILE TIMES: makes one of the store's files, which tests/bench/load filled, hold that many
 * times its services and nodes. Each copy has rows and stack tables of its own. */
#include <stdio.h>

#include "collector/store/embedded/partition.h"

/* In these, `c.n` is the number of a copy and `c.mark` what it adds to names. */
#define ID(column) "c.step * " column " + c.base"
#define SERVICE "service + c.n * c.services"
#define SERIES "sign(series) * (" ID("abs(series)") ")"
#define RENAMED(text) "replace(" text ", v.name, v.name || c.mark)"
#define HEAD SERVICE ", level, time, " SERIES ", " ID("samples") ", count, active, total, end"

typedef struct {
    const char *name, *columns, *joins;
} Table;

static const Table TABLES[] = {
    {"series",
     ID("t.id") ", " SERVICE ", " ID("family") ", CAST(replace(" RENAMED(
         "key") ", 'node-', 'node' || c.mark || '-') AS BLOB)",
     "JOIN services v ON v.id = service"},
    {"services", "id + c.n * c.services, namespace, name || c.mark, bytes, finest, thinned"},
    {"tails", ID("id") ", " SERVICE ", data"},
    {"sample_labels", SERVICE ", name, value"},
    {"samples", ID("id") ", data"},
    {"profiles", HEAD},
    {"thinned", HEAD ", first, last"},
    {"outlines", ID("id") ", " SERVICE ", " ID("family") ", rows, stacks, samples"},
};

/* An hour is written by all services at once, so its copies' rows take turns. */
static void widen(Database *db, const Table *table, bool is_hour)
{
    g_autofree char *sql =
        g_strdup_printf("CREATE TEMP TABLE t AS SELECT * FROM %1$s; DELETE FROM %1$s;"
                        "INSERT INTO %1$s SELECT %2$s FROM %3$s %4$s; DROP TABLE t",
                        table->name, table->columns, is_hour ? "t CROSS JOIN c" : "c CROSS JOIN t",
                        table->joins ?: "");
    database_script(db, sql);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: widen FILE TIMES\n", stderr);
        return 2;
    }
    int64_t times = g_ascii_strtoll(argv[2], NULL, 10);
    g_autoptr(Database) db = database_open(argv[1], DATABASE_WRITE, true);
    bool is_hour = !partition_has_outlines(db);
    database_script(db, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                        "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -65536; BEGIN;"
                        "CREATE TEMP TABLE c(n, mark, services, step, base)");
    int64_t ids = database_number(
        db, "SELECT max((SELECT max(id) FROM samples), (SELECT max(id) FROM tails))", NULL);
    for (int64_t n = 0; n < times; n++)
        database_run(
            db, "INSERT INTO c SELECT ?1, iif(?1, '.' || ?1, ''), max(id), ?2, ?3 FROM services",
            VALUES(NUMBER(n), NUMBER(is_hour ? times : 1), NUMBER(is_hour ? n : n * ids)));
    for (size_t i = 0; i < G_N_ELEMENTS(TABLES) - is_hour; i++)
        widen(db, &TABLES[i], is_hour);
    database_script(db, "COMMIT; PRAGMA journal_mode = WAL");

    g_autoptr(GError) error = NULL;
    if (database_end(db, &error))
        return 0;
    fprintf(stderr, "error: %s\n", error->message);
    return 1;
}
