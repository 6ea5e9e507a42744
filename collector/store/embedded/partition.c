#include "collector/store/embedded/partition.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "collector/store/embedded/codec.h"
#include "collector/store/embedded/folder.h"
#include "collector/store/embedded/witness.h"
#include "collector/store/store.h"

#define NEWER_TABLES                                                                               \
    "CREATE TABLE thinned(service, level, time, series, samples, count, active, total, end,"       \
    "  first, last, PRIMARY KEY (service, level, time, series, samples)) WITHOUT ROWID;"           \
    "CREATE TABLE commits(count); INSERT INTO commits VALUES (0);"

/* docs/internals/storage.md describes each table. */
static const char schema[] =
    "CREATE TABLE services(id INTEGER PRIMARY KEY, namespace, name, bytes, finest, thinned,"
    "  UNIQUE (namespace, name));"
    "CREATE TABLE series(id INTEGER PRIMARY KEY, service, family, key);"
    "CREATE INDEX series_by_service ON series(service);"
    "CREATE TABLE tails(id INTEGER PRIMARY KEY, service, data);"
    "CREATE INDEX tails_by_service ON tails(service);"
    "CREATE TABLE sample_labels(service, name, value,"
    "  PRIMARY KEY (service, name, value)) WITHOUT ROWID;"
    "CREATE TABLE samples(id INTEGER PRIMARY KEY, data);"
    "CREATE TABLE profiles(service, level, time, series, samples, count, active, total, end,"
    "  PRIMARY KEY (service, level, time, series, samples)) WITHOUT ROWID;"
    "CREATE TABLE imports(service, start, samples, series, file, end, active, total,"
    "  PRIMARY KEY (service, start, samples)) WITHOUT ROWID;"
    "CREATE TABLE stale(service, level, time, touched,"
    "  PRIMARY KEY (service, level, time)) WITHOUT ROWID;"
    "CREATE TABLE runs(id PRIMARY KEY, time) WITHOUT ROWID;"
    "CREATE TABLE losses(node, start, end, windows, samples);" NEWER_TABLES
    "PRAGMA user_version = " G_STRINGIFY(STORE_FORMAT_VERSION) "; COMMIT;"
                                                               "PRAGMA journal_mode = WAL";

static const char schema_of_outlines[] =
    "CREATE TABLE outlines(id INTEGER PRIMARY KEY, service, family, rows, stacks, samples);"
    "CREATE INDEX outlines_by_service ON outlines(service, family, rows)";

/* SQLite changes no row for these, so they take no longer in a large file. */
static const char added_since_format_2[] =
    "BEGIN IMMEDIATE;"
    "ALTER TABLE services ADD COLUMN bytes; ALTER TABLE services ADD COLUMN finest;"
    "ALTER TABLE services ADD COLUMN thinned; ALTER TABLE profiles ADD COLUMN end;" NEWER_TABLES
    "COMMIT";

/* Names every column that all formats have. */
static const char columns[] =
    "SELECT v.id, v.namespace, v.name, s.id, s.service, s.family, s.key, t.id, t.service, t.data,"
    " l.service, l.name, l.value, d.id, d.data, p.service, p.level, p.time, p.series, p.samples,"
    " p.count, p.active, p.total, i.service, i.start, i.samples, i.series, i.file, i.end, i.active,"
    " i.total, o.service, o.level, o.time, o.touched, r.id, r.time, x.node, x.start, x.end,"
    " x.windows, x.samples FROM services v, series s, tails t, sample_labels l, samples d,"
    " profiles p, imports i, stale o, runs r, losses x";

static const char *const endings[] = {
    [PARTITION_UNFINISHED] = ".tmp",
    [PARTITION_READY] = ".db",
    [PARTITION_SET_ASIDE] = ".corrupt",
};

/* The file comes last, so that no crash leaves one of the others without it. */
static const char *const file_suffixes[] = {WITNESS_SUFFIX, "-wal", "-journal", ""};

Partition *partition_new(const char *folder, PartitionName name)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc(name.start / NS_PER_SECOND);
    static const char *const formats[] = {
        [LEVEL_HOUR] = "%FT%H", [LEVEL_SIX_HOURS] = "%FT%H+6h", [LEVEL_DAY] = "%FTday"};
    g_autofree char *when = g_date_time_format(date, formats[name.level]);
    GString *stem = g_string_new(NULL);
    g_string_printf(stem, "%s/%s%s-%08x", folder, when, name.is_thinned ? "+thin" : "", name.tag);
    if (name.edition)
        g_string_append_printf(stem, "-%u", name.edition);

    Partition *partition = g_atomic_rc_box_new(Partition);
    *partition = (Partition){name.start,      name.level,
                             name.is_thinned, name.tag,
                             name.edition,    g_string_free(stem, FALSE),
                             holdings_new(),  .facts.is_weighed = name.edition};
    return partition;
}

Database *partition_open(const Partition *partition, PartitionState state, DatabaseMode mode)
{
    g_autofree char *path = partition_path(partition, state);
    return database_open(path, mode, !partition_is_of_format_2(partition));
}

void partition_make_writable(const Partition *partition, Database *db)
{
    if (partition_is_of_format_2(partition) &&
        !database_number(db, "SELECT count(*) FROM sqlite_schema WHERE name = 'commits'", NULL))
        database_script(db, added_since_format_2);
}

Partition *partition_create(const char *folder, PartitionName name, GError **error)
{
    g_autoptr(Partition) partition = partition_new(folder, name);
    Database *db = partition_open(partition, PARTITION_UNFINISHED, DATABASE_CREATE);
    database_script(db, "BEGIN");
    if (name.level != LEVEL_HOUR)
        database_script(db, schema_of_outlines);
    database_script(db, schema);
    bool made = database_end(db, error);
    database_close(db);
    if (made)
        return g_steal_pointer(&partition);
    partition_move(partition, PARTITION_UNFINISHED, PARTITION_DELETED, NULL);
    return NULL;
}

Partition *partition_from_name(const char *folder, const char *name)
{
    g_auto(GStrv) parts = g_regex_split_simple(
        "^(2[01]\\d\\d-\\d\\d-\\d\\d|19[7-9]\\d-\\d\\d-\\d\\d)T(\\d\\d|(?:00|06|12|18)\\+6h|day)"
        "((?<=h|y)\\+thin|)-([0-9a-f]{8})(-[1-9]\\d{0,8}|)(\\.\\w+)\\z",
        name, G_REGEX_RAW, 0);
    if (g_strv_length(parts) < 7)
        return NULL;

    Level level = g_str_equal(parts[2], "day") ? LEVEL_DAY
                  : strchr(parts[2], '+')      ? LEVEL_SIX_HOURS
                                               : LEVEL_HOUR;
    g_autofree char *when =
        g_strdup_printf("%sT%.2s:00:00Z", parts[1], level == LEVEL_DAY ? "00" : parts[2]);
    int64_t start;
    for (PartitionState state = 0; state < G_N_ELEMENTS(endings); state++) {
        if (!g_str_equal(parts[6], endings[state]) || !time_parse(when, 0, &start, NULL))
            continue;
        Partition *partition =
            partition_new(folder, (PartitionName){start, level, *parts[3] != 0,
                                                  g_ascii_strtoull(parts[4], NULL, 16),
                                                  -g_ascii_strtoll(parts[5], NULL, 10)});
        partition->facts.state = state;
        return partition;
    }
    return NULL;
}

Partition *partition_ref(Partition *partition)
{
    return g_atomic_rc_box_acquire(partition);
}

static void clear_partition(void *data)
{
    Partition *partition = data;
    g_free(partition->stem);
    g_free(partition->damage);
    holdings_free(partition->holdings);
}

void partition_unref(Partition *partition)
{
    g_atomic_rc_box_release_full(partition, clear_partition);
}

int64_t partition_read_end(const Partition *partition, sqlite3_stmt *rows, int column)
{
    if (column >= sqlite3_column_count(rows) || sqlite3_column_type(rows, column) == SQLITE_NULL)
        return 0;
    int64_t offset = sqlite3_column_int64(rows, column);
    return partition->start + CLAMP(offset, 0, 2 * NS_PER_DAY / NS_PER_MS) * NS_PER_MS;
}

char *partition_path(const Partition *partition, PartitionState state)
{
    return g_strconcat(partition->stem, endings[state], NULL);
}

/* Format 2 does not keep them: each service counts as one byte until the file is weighed. */
static void load_holdings(Partition *partition, Database *db)
{
    sqlite3_stmt *rows = database_query(
        db,
        partition_is_of_format_2(partition)
            ? "SELECT namespace, 1, ? * EXISTS (SELECT 1 FROM profiles WHERE service = id), 0"
              " FROM services"
            : "SELECT namespace, bytes, finest, thinned FROM services",
        VALUES(NUMBER(WINDOW_NS)));
    while (database_next(db, rows))
        holdings_add(partition->holdings, database_text(rows, 0),
                     (Holding){sqlite3_column_int64(rows, 1), sqlite3_column_int64(rows, 2),
                               sqlite3_column_int64(rows, 3)});
}

static void check_witness(const Partition *partition, const char *path, Database *db)
{
    Witness witness;
    if (!witness_load(path, &witness))
        g_warning("%s" WITNESS_SUFFIX " is damaged: it is made again", path);
    if (database_number(db, "SELECT count FROM commits", NULL) < witness.commits)
        database_damaged(db, "its log has lost commits");
    witness.imports_from = partition->facts.imports_from;
    witness.imports_to = partition->facts.imports_to;
    if (!database_failed(db))
        witness_save(path, witness);
}

bool partition_load_facts(Partition *partition, PartitionState state, GError **error)
{
    g_autofree char *path = partition_path(partition, state);
    g_autoptr(Database) db = partition_open(partition, state, DATABASE_READ);
    bool is_old = partition_is_of_format_2(partition);
    database_expect(db, "SELECT * FROM sqlite_schema");
    if (database_number(db, "PRAGMA user_version", NULL) >
        (is_old ? OLDEST_STORE_FORMAT_VERSION : STORE_FORMAT_VERSION))
        return fail_with(error, KILN_ERROR_CONFLICT,
                         "%s has a newer format than this collector reads: run a newer Kiln, or "
                         "move the file away",
                         path);

    database_expect(db, columns);
    PartitionFacts *facts = &partition->facts;
    facts->imports_from = database_number(db, "SELECT min(start) FROM imports", NULL);
    facts->imports_to = database_number(db, "SELECT max(max(start + 1, end)) FROM imports", NULL);
    facts->has_losses = database_number(db, "SELECT 1 FROM losses", NULL);
    facts->has_stale = database_number(db, "SELECT 1 FROM stale", NULL);
    load_holdings(partition, db);
    if (!is_old)
        check_witness(partition, path, db);
    return database_end(db, error);
}

void partition_recall_facts(Partition *partition, PartitionState state)
{
    g_autofree char *path = partition_path(partition, state);
    Witness witness;
    bool known = witness_load(path, &witness);
    partition->facts.imports_from = witness.imports_from;
    partition->facts.imports_to = known ? witness.imports_to : INT64_MAX;
}

bool partition_has_outlines(Database *db)
{
    return database_number(db, "SELECT 1 FROM sqlite_master WHERE name = 'outlines'", NULL);
}

int64_t partition_find_service(Database *db, const char *namespace, const char *name)
{
    return database_number(db, "SELECT id FROM services WHERE namespace = ? AND name = ?",
                           VALUES(TEXT(namespace), TEXT(name)));
}

sqlite3_stmt *partition_query_series(Database *db, int64_t service)
{
    return database_query(db, "SELECT id, family, key FROM series WHERE service = ?",
                          VALUES(NUMBER(service)));
}

bool partition_read_slot(const Partition *partition, Database *db, sqlite3_stmt *rows, int column,
                         Level *level, int64_t *time)
{
    int64_t number = sqlite3_column_int64(rows, column);
    int64_t offset = sqlite3_column_int64(rows, column + 1);
    if (number < LEVEL_MINUTE || number > LEVEL_HOUR || offset < 0 ||
        offset >= NS_PER_HOUR / NS_PER_SECOND) {
        database_damaged(db, "a roll-up is outside its hour");
        return false;
    }
    *level = number;
    *time = partition->start + offset * NS_PER_SECOND;
    return true;
}

/* The bytes last until end_samples. */
static sqlite3_stmt *find_samples(Database *db, int64_t id, const void **bytes, size_t *length)
{
    sqlite3_stmt *rows =
        database_query(db, "SELECT data FROM samples WHERE id = ?", VALUES(NUMBER(id)));
    bool found = database_next(db, rows);
    if (!found)
        database_damaged(db, "a profile's samples are missing");
    *bytes = found ? sqlite3_column_blob(rows, 0) : NULL;
    *length = found ? sqlite3_column_bytes(rows, 0) : 0;
    return rows;
}

static void end_samples(Database *db, sqlite3_stmt *rows, bool decoded)
{
    if (!decoded)
        database_damaged(db, "a profile's samples cannot be read");
    sqlite3_reset(rows);
}

void partition_read_samples(Database *db, int64_t id, GArray *samples)
{
    const void *bytes;
    size_t length;
    sqlite3_stmt *rows = find_samples(db, id, &bytes, &length);
    end_samples(db, rows, samples_decode(bytes, length, samples));
}

uint64_t partition_add_up_samples(Database *db, int64_t id, RowAdder *adder)
{
    const void *bytes;
    size_t length;
    uint64_t added = 0;
    sqlite3_stmt *rows = find_samples(db, id, &bytes, &length);
    end_samples(db, rows, row_adder_add(adder, bytes, length, &added));
    return added;
}

uint64_t partition_measure_log(const Partition *partition)
{
    g_autofree char *path = g_strconcat(partition->stem, endings[PARTITION_READY], "-wal", NULL);
    GStatBuf status;
    return g_stat(path, &status) == 0 ? status.st_size : 0;
}

uint64_t partition_measure(const Partition *partition, PartitionState state)
{
    uint64_t bytes = 0;
    for (size_t i = 1; i < G_N_ELEMENTS(file_suffixes); i++) {
        g_autofree char *path =
            g_strconcat(partition->stem, endings[state], file_suffixes[i], NULL);
        GStatBuf status;
        if (g_stat(path, &status) == 0)
            bytes += MAX(status.st_size, 1);
    }
    return bytes;
}

bool partition_empty(const Partition *partition)
{
    g_autofree char *path = partition_path(partition, PARTITION_SET_ASIDE);
    g_autofree char *log = g_strconcat(path, "-wal", NULL);
    bool had_log = g_unlink(log) == 0;
    return (partition_measure(partition, PARTITION_SET_ASIDE) > 1 && truncate(path, 0) == 0) ||
           had_log;
}

bool partition_move(const Partition *partition, PartitionState from, PartitionState to,
                    GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(file_suffixes); i++) {
        const char *suffix = file_suffixes[i];
        g_autofree char *old = g_strconcat(partition->stem, endings[from], suffix, NULL);
        g_autofree char *new = to == PARTITION_DELETED
                                   ? NULL
                                   : g_strconcat(partition->stem, endings[to], suffix, NULL);
        if ((new ? g_rename(old, new) : g_unlink(old)) != 0 && errno != ENOENT)
            return fail_with(error, KILN_ERROR_UNAVAILABLE, "cannot %s %s: %s",
                             new ? "rename" : "delete", old, g_strerror(errno));
    }
    return true;
}
