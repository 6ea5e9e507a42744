#include "collector/store/embedded/rewrite.h"

#include "collector/store/embedded/extents.h"

#define BYTES_BETWEEN_CHECKS (1 << 20)

typedef struct {
    int64_t id;
    char *namespace, *name;
    CutKind cut;
    Holding holding;
} Service;

/* Samples are copied last and in order, which fills their pages. */
typedef struct {
    int64_t id;
    Service *service;
} KeptSamples;

typedef struct {
    const Partition *old, *new;
    Database *from, *to;
    Cut cut;
    Allowance *allowance;
    size_t unchecked_bytes;
    GArray *samples;
    GHashTable *marks; /* the set of the values of `runs.time` whose fingerprints stay */
    GError *error;
} Rewrite;

static bool next(Rewrite *rewrite, sqlite3_stmt *rows)
{
    if (rewrite->unchecked_bytes >= BYTES_BETWEEN_CHECKS && !rewrite->error) {
        rewrite->unchecked_bytes = 0;
        allowance_check(rewrite->allowance, rewrite->new, &rewrite->error);
    }
    return !rewrite->error && !database_failed(rewrite->to) && database_next(rewrite->from, rows);
}

static sqlite3_stmt *query(Rewrite *rewrite, const char *sql, const Service *service)
{
    return database_query(rewrite->from, sql, VALUES(NUMBER(service->id)));
}

static void count_row(Rewrite *rewrite, Service *service, size_t bytes)
{
    service->holding.bytes += (int64_t)bytes + BYTES_PER_ROW;
    rewrite->unchecked_bytes += bytes + BYTES_PER_ROW;
}

static void copy_all(Rewrite *rewrite, Service *service, const char *select, const char *insert)
{
    for (sqlite3_stmt *rows = query(rewrite, select, service); next(rewrite, rows);)
        count_row(rewrite, service, database_copy_row(rewrite->to, insert, rows));
}

static void keep_samples(Rewrite *rewrite, Service *service, sqlite3_stmt *row, int column)
{
    KeptSamples kept = {sqlite3_column_int64(row, column), service};
    g_array_append_val(rewrite->samples, kept);
    rewrite->unchecked_bytes += BYTES_PER_ROW;
}

static void keep_thinned(Rewrite *rewrite, Service *service, sqlite3_stmt *row, Level level)
{
    database_copy_row(rewrite->to, "INSERT INTO thinned VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                      row);
    keep_samples(rewrite, service, row, COLUMN_SAMPLES);
    holding_add(&service->holding, (Holding){0, level_span(level), level_span(level)});
}

static void turn_into_thinned(Rewrite *rewrite, Service *service, sqlite3_stmt *row,
                              const Extents *extents)
{
    int64_t series = sqlite3_column_int64(row, COLUMN_SERIES), start = rewrite->old->start;
    int64_t second = sqlite3_column_int64(row, COLUMN_TIME);
    Span extent = extents_find(extents, series, second);
    keep_thinned(rewrite, service, row, rewrite->cut.level);
    database_run(rewrite->to,
                 "UPDATE thinned SET first = ?, last = ?"
                 " WHERE service = ? AND level = ? AND time = ? AND series = ? AND samples = ?",
                 VALUES(NUMBER((extent.from - start) / NS_PER_MS),
                        NUMBER((extent.to - start) / NS_PER_MS), NUMBER(service->id),
                        NUMBER(rewrite->cut.level), NUMBER(second), NUMBER(series),
                        NUMBER(sqlite3_column_int64(row, COLUMN_SAMPLES))));
}

static void copy_profiles(Rewrite *rewrite, Service *service)
{
    bool thins = service->cut == CUT_FINE_ROWS;
    Level least = thins ? rewrite->cut.level : LEVEL_WINDOW;
    const Value from_least[] = {NUMBER(service->id), NUMBER(least)};
    g_autoptr(Extents) extents =
        thins ? extents_read(rewrite->old, rewrite->from, service->id, least) : NULL;
    sqlite3_stmt *rows = database_query(
        rewrite->from, "SELECT * FROM profiles WHERE service = ? AND level >= ?", from_least);
    while (next(rewrite, rows)) {
        int64_t level = sqlite3_column_int64(rows, COLUMN_LEVEL);
        if (thins && level == least) {
            if (sqlite3_column_int64(rows, COLUMN_SERIES) > 0)
                turn_into_thinned(rewrite, service, rows, extents);
            continue;
        }
        database_copy_row(rewrite->to, "INSERT INTO profiles VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                          rows);
        keep_samples(rewrite, service, rows, COLUMN_SAMPLES);
        holding_add(&service->holding, (Holding){.finest = level == LEVEL_WINDOW ? WINDOW_NS : 0});
    }
    if (partition_is_of_format_2(rewrite->old))
        return;
    rows = database_query(rewrite->from, "SELECT * FROM thinned WHERE service = ? AND level >= ?",
                          from_least);
    while (next(rewrite, rows))
        keep_thinned(rewrite, service, rows, sqlite3_column_int(rows, COLUMN_LEVEL));
}

static void copy_imports(Rewrite *rewrite, Service *service)
{
    sqlite3_stmt *rows = query(rewrite, "SELECT * FROM imports WHERE service = ?", service);
    while (next(rewrite, rows)) {
        database_copy_row(rewrite->to, "INSERT INTO imports VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows);
        keep_samples(rewrite, service, rows, 2);
        g_hash_table_add(rewrite->marks, GSIZE_TO_POINTER(sqlite3_column_int64(rows, 4)));
    }
}

static bool has_any(Rewrite *rewrite, const char *sql, const Service *service)
{
    return database_number(rewrite->from, sql, VALUES(NUMBER(service->id)));
}

/* False if nothing of the service is left. */
static bool copy_service(Rewrite *rewrite, Service *service)
{
    if (service->cut == CUT_ALL ||
        (service->cut == CUT_PROFILES &&
         !has_any(rewrite, "SELECT 1 FROM imports WHERE service = ?", service)))
        return false;
    if ((service->cut == CUT_FINE_ROWS) &&
        has_any(rewrite, "SELECT 1 FROM stale WHERE service = ?", service))
        return fail_with(&rewrite->error, KILN_ERROR_CONFLICT, "late data has come");

    copy_all(rewrite, service, "SELECT * FROM series WHERE service = ?",
             "INSERT INTO series VALUES (?, ?, ?, ?)");
    copy_all(rewrite, service, "SELECT service, data FROM tails WHERE service = ? ORDER BY id",
             "INSERT INTO tails(service, data) VALUES (?, ?)");
    copy_all(rewrite, service, "SELECT * FROM sample_labels WHERE service = ?",
             "INSERT INTO sample_labels VALUES (?, ?, ?)");
    copy_imports(rewrite, service);
    if (service->cut == CUT_PROFILES)
        return true;
    copy_profiles(rewrite, service);
    if (partition_has_outlines(rewrite->from))
        copy_all(rewrite, service, "SELECT * FROM outlines WHERE service = ?",
                 "INSERT INTO outlines VALUES (?, ?, ?, ?, ?, ?)");
    copy_all(rewrite, service, "SELECT * FROM stale WHERE service = ?",
             "INSERT INTO stale VALUES (?, ?, ?, ?)");
    g_hash_table_add(rewrite->marks, GSIZE_TO_POINTER(-service->id));
    return true;
}

static int compare_ids(const void *a, const void *b)
{
    int64_t left = ((const KeptSamples *)a)->id, right = ((const KeptSamples *)b)->id;
    return (left > right) - (left < right);
}

static void copy_samples(Rewrite *rewrite)
{
    g_array_sort(rewrite->samples, compare_ids);
    for (unsigned i = 0; i < rewrite->samples->len; i++) {
        KeptSamples kept = g_array_index(rewrite->samples, KeptSamples, i);
        sqlite3_stmt *row = database_query(rewrite->from, "SELECT * FROM samples WHERE id = ?",
                                           VALUES(NUMBER(kept.id)));
        if (!next(rewrite, row)) {
            if (!rewrite->error && !database_failed(rewrite->to))
                database_damaged(rewrite->from, "a profile's samples are missing");
            return;
        }
        count_row(
            rewrite, kept.service,
            database_copy_row(rewrite->to, "INSERT OR IGNORE INTO samples VALUES (?, ?)", row));
    }
    /* So that the id of a profile that is gone is never given to another. */
    database_run(
        rewrite->to, "INSERT OR IGNORE INTO samples VALUES (?, x'')",
        VALUES(NUMBER(database_number(rewrite->from, "SELECT max(id) FROM samples", NULL))));
}

static void copy_runs_and_losses(Rewrite *rewrite)
{
    sqlite3_stmt *rows = database_query(rewrite->from, "SELECT * FROM runs", NULL);
    while (next(rewrite, rows))
        if (sqlite3_column_type(rows, 0) == SQLITE_TEXT ||
            g_hash_table_contains(rewrite->marks, GSIZE_TO_POINTER(sqlite3_column_int64(rows, 1))))
            database_copy_row(rewrite->to, "INSERT OR REPLACE INTO runs VALUES (?, ?)", rows);
    rows = database_query(rewrite->from, "SELECT * FROM losses", NULL);
    while (next(rewrite, rows))
        database_copy_row(rewrite->to, "INSERT INTO losses VALUES (?, ?, ?, ?, ?)", rows);
}

static void free_service(void *data)
{
    Service *service = data;
    g_free(service->namespace);
    g_free(service->name);
    g_free(service);
}

static void copy_file(Rewrite *rewrite)
{
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func(free_service);
    sqlite3_stmt *rows =
        database_query(rewrite->from, "SELECT id, namespace, name FROM services ORDER BY id", NULL);
    while (next(rewrite, rows)) {
        Service *service = g_new(Service, 1);
        *service = (Service){sqlite3_column_int64(rows, 0), g_strdup(database_text(rows, 1)),
                             g_strdup(database_text(rows, 2))};
        if (rewrite->cut.kind && g_hash_table_contains(rewrite->cut.namespaces, service->namespace))
            service->cut = rewrite->cut.kind;
        if (copy_service(rewrite, service))
            g_ptr_array_add(kept, service);
        else
            free_service(service);
    }
    copy_samples(rewrite);
    copy_runs_and_losses(rewrite);
    for (unsigned i = 0; i < kept->len; i++) {
        const Service *service = kept->pdata[i];
        database_run(rewrite->to, "INSERT INTO services VALUES (?, ?, ?, ?, ?, ?)",
                     VALUES(NUMBER(service->id), TEXT(service->namespace), TEXT(service->name),
                            NUMBER(service->holding.bytes), NUMBER(service->holding.finest),
                            NUMBER(service->holding.thinned)));
    }
}

/* A crash deletes an unfinished file, so it needs no log. */
static bool fill(Catalog *catalog, Partition *old, Rewrite *rewrite, GError **error)
{
    g_autoptr(Database) to = rewrite->to =
        partition_open(rewrite->new, PARTITION_UNFINISHED, DATABASE_WRITE);
    database_script(to, "PRAGMA journal_mode = OFF; PRAGMA cache_size = -2048; BEGIN");
    rewrite->from = catalog_read(catalog, old);
    copy_file(rewrite);
    if (!catalog_end_read(catalog, old, rewrite->from, error))
        return false;
    if (rewrite->error) {
        g_propagate_error(error, g_steal_pointer(&rewrite->error));
        return false;
    }
    database_script(to, "COMMIT; PRAGMA journal_mode = WAL");
    return database_end(to, error);
}

Partition *rewrite_partition(Catalog *catalog, Partition *partition, Cut cut, Allowance *allowance,
                             GError **error)
{
    g_autoptr(Partition) new = catalog_create(catalog, partition_next_edition(partition), error);
    if (!new)
        return NULL;
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(KeptSamples));
    g_autoptr(GHashTable) marks = g_hash_table_new(NULL, NULL);
    Rewrite rewrite = {partition, new, .cut = cut, allowance, .samples = samples, marks};
    bool filled = fill(catalog, partition, &rewrite, error);
    g_clear_error(&rewrite.error);
    if (!filled || !partition_load_facts(new, PARTITION_UNFINISHED, error)) {
        partition_move(new, PARTITION_UNFINISHED, PARTITION_DELETED, NULL);
        return NULL;
    }
    allowance_spend(allowance, new);
    return g_steal_pointer(&new);
}

bool rewrite_weigh(Catalog *catalog, Partition *partition, GError **error)
{
    Database *db = catalog_read(catalog, partition);
    sqlite3_stmt *rows = database_query(
        db,
        "SELECT namespace,"
        " (SELECT total(length(data) + ?1) FROM tails WHERE service = v.id) +"
        " (SELECT total(length(key) + ?1) FROM series WHERE service = v.id) +"
        " (SELECT total(length(data) + ?1) FROM profiles p JOIN samples s ON s.id = p.samples"
        "  WHERE service = v.id) +"
        " (SELECT total(length(data) + ?1) FROM imports i JOIN samples s ON s.id = i.samples"
        "  WHERE service = v.id) FROM services v",
        VALUES(NUMBER(BYTES_PER_ROW)));
    while (database_next(db, rows))
        holdings_add(partition->holdings, database_text(rows, 0),
                     (Holding){sqlite3_column_int64(rows, 1)});
    catalog_lock_facts(catalog, partition)->is_weighed = true;
    catalog_unlock(catalog);
    return catalog_end_read(catalog, partition, db, error);
}
