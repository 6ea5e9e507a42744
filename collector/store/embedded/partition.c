#include "collector/store/embedded/partition.h"

#include <errno.h>
#include <glib/gstdio.h>

#include "collector/store/embedded/codec.h"
#include "collector/store/embedded/folder.h"
#include "collector/store/store.h"

#define FINISH_FORMAT "PRAGMA user_version = " G_STRINGIFY(STORE_FORMAT_VERSION) "; COMMIT;"

/* docs/internals/storage.md describes each table. */
static const char schema[] =
    "BEGIN;"
    "CREATE TABLE services(id INTEGER PRIMARY KEY, namespace, name, UNIQUE (namespace, name));"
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
    "CREATE TABLE losses(node, start, end, windows, samples);" FINISH_FORMAT
    "PRAGMA journal_mode = WAL";

static const char *const endings[] = {
    [PARTITION_UNFINISHED] = ".tmp",
    [PARTITION_READY] = ".db",
    [PARTITION_SET_ASIDE] = ".corrupt",
};

/* The log comes first, so that no crash leaves one without its file. */
static const char *const file_suffixes[] = {"-wal", "-journal", ""};

static Partition *partition_new(const char *folder, Level level, int64_t start, uint32_t tag)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc(start / NS_PER_SECOND);
    static const char *const formats[] = {
        [LEVEL_HOUR] = "%FT%H", [LEVEL_SIX_HOURS] = "%FT%H+6h", [LEVEL_DAY] = "%FTday"};
    g_autofree char *when = g_date_time_format(date, formats[level]);
    Partition *partition = g_atomic_rc_box_new(Partition);
    *partition = (Partition){start, level, tag, g_strdup_printf("%s/%s-%08x", folder, when, tag)};
    return partition;
}

Partition *partition_create(const char *folder, Level level, int64_t start, GError **error)
{
    g_autoptr(Partition) partition = partition_new(folder, level, start, g_random_int());
    g_autofree char *path = partition_path(partition, PARTITION_UNFINISHED);
    Database *db = database_open(path, DATABASE_CREATE);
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
    g_auto(GStrv) parts =
        g_regex_split_simple("^(2[01]\\d\\d-\\d\\d-\\d\\d|19[7-9]\\d-\\d\\d-"
                             "\\d\\d)T(\\d\\d|(?:00|06|12|18)\\+6h|day)-([0-9a-f]{8})(\\.\\w+)$",
                             name, G_REGEX_RAW, 0);
    if (g_strv_length(parts) < 5)
        return NULL;

    Level level = g_str_equal(parts[2], "day") ? LEVEL_DAY
                  : strchr(parts[2], '+')      ? LEVEL_SIX_HOURS
                                               : LEVEL_HOUR;
    g_autofree char *when =
        g_strdup_printf("%sT%.2s:00:00Z", parts[1], level == LEVEL_DAY ? "00" : parts[2]);
    int64_t start;
    for (PartitionState state = 0; state < G_N_ELEMENTS(endings); state++) {
        if (!g_str_equal(parts[4], endings[state]) || !time_parse(when, 0, &start, NULL))
            continue;
        Partition *partition =
            partition_new(folder, level, start, g_ascii_strtoull(parts[3], NULL, 16));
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

bool partition_load_facts(Partition *partition, GError **error)
{
    g_autofree char *path = partition_path(partition, PARTITION_READY);
    g_autoptr(Database) db = database_open(path, DATABASE_READ);
    if (database_number(db, "PRAGMA user_version", NULL) > STORE_FORMAT_VERSION)
        return fail_with(error, KILN_ERROR_CONFLICT,
                         "%s has a newer format than this collector reads: run a newer Kiln, or "
                         "move the file away",
                         path);

    PartitionFacts *facts = &partition->facts;
    facts->imports_from = database_number(db, "SELECT min(start) FROM imports", NULL);
    facts->imports_to = database_number(db, "SELECT max(max(start + 1, end)) FROM imports", NULL);
    facts->has_losses = database_number(db, "SELECT 1 FROM losses", NULL);
    facts->has_stale = database_number(db, "SELECT 1 FROM stale", NULL);
    return database_end(db, error);
}

void partition_upgrade(Database *db)
{
    if (database_number(db, "PRAGMA user_version", NULL) < 3)
        database_script(db, "BEGIN IMMEDIATE; ALTER TABLE profiles ADD COLUMN end;" FINISH_FORMAT);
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

uint64_t partition_measure(const Partition *partition, PartitionState state)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(file_suffixes); i++) {
        g_autofree char *path =
            g_strconcat(partition->stem, endings[state], file_suffixes[i], NULL);
        GStatBuf status;
        if (g_stat(path, &status) == 0)
            bytes += MAX(status.st_size, 1);
    }
    return bytes;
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
