#include "collector/store/embedded/writer.h"

#include "collector/store/embedded/page_sums.h"
#include "collector/store/embedded/witness.h"
#include "lib/base/reserve.h"

/* What a transaction does to a service. */
typedef struct {
    Holding gain;
    int64_t marked_minute; /* marked stale, or -1 */
} Change;

struct Writer {
    Partition *partition;
    Database *db;
    OpenServices *services;
    GHashTable *changes; /* by the id of a service */
    int64_t now;

    char *path;
    int64_t changes_before; /* this transaction */
    Witness witness;
};

Writer *writer_open(Partition *partition, PartitionState state, uint64_t log_bytes)
{
    Writer *writer = g_new(Writer, 1);
    *writer = (Writer){
        .partition = partition_ref(partition),
        .db = partition_open(partition, state, DATABASE_WRITE),
        .path = partition_path(partition, state),
        .changes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    writer->services = open_services_new(writer->db, partition->level == LEVEL_HOUR);
    g_autofree char *limits = g_strdup_printf("PRAGMA wal_autocheckpoint = %" G_GUINT64_FORMAT
                                              "; PRAGMA journal_size_limit = %" G_GUINT64_FORMAT,
                                              log_bytes / PAGE_BYTES, log_bytes + log_bytes / 4);
    database_script(writer->db, limits);
    partition_make_writable(partition, writer->db);
    witness_load(writer->path, &writer->witness);
    return writer;
}

void writer_empty_log(Writer *writer)
{
    if (!database_empty_log(writer->db) || !g_file_test(writer->path, G_FILE_TEST_EXISTS))
        return;
    writer->witness.commits = 0;
    witness_save(writer->path, writer->witness);
}

void writer_close(Writer *writer)
{
    /* Idle readers keep the file open, and with it a log that would count toward the size limit. */
    writer_empty_log(writer);
    database_close(writer->db);
    g_free(writer->path);
    g_hash_table_unref(writer->changes);
    partition_unref(writer->partition);
    open_services_free(writer->services);
    g_free(writer);
}

Partition *writer_partition(const Writer *writer)
{
    return writer->partition;
}

OpenServices *writer_services(const Writer *writer)
{
    return writer->services;
}

static Change *change_of(Writer *writer, int64_t service)
{
    Change *change = g_hash_table_lookup(writer->changes, GSIZE_TO_POINTER(service));
    if (!change) {
        change = g_memdup2(&(Change){.marked_minute = -1}, sizeof *change);
        g_hash_table_insert(writer->changes, GSIZE_TO_POINTER(service), change);
    }
    return change;
}

static void gain(Writer *writer, int64_t service, Holding more)
{
    holding_add(&change_of(writer, service)->gain, more);
}

static void gain_row(Writer *writer, int64_t service, size_t bytes)
{
    gain(writer, service, (Holding){BYTES_PER_ROW + (int64_t)bytes});
}

void writer_note_deleted(Writer *writer, int64_t service, int64_t bytes)
{
    gain(writer, service, (Holding){-bytes});
}

/* Returns the id of the samples, and their total: exact, if an int64 holds it. */
static int64_t store_samples(Writer *writer, int64_t service, const GArray *samples, Value *total)
{
    Sum sum = samples_total(samples);
    *total = sum == (int64_t)sum ? NUMBER((int64_t)sum) : REAL((double)sum);
    g_autoptr(GByteArray) encoded = g_byte_array_new();
    samples_encode(samples, encoded);
    gain_row(writer, service, encoded->len);
    return database_run(writer->db, "INSERT INTO samples(data) VALUES (?)",
                        VALUES(BYTES(encoded->data, encoded->len)));
}

static Value time_value(const Writer *writer, int64_t time)
{
    return time ? NUMBER((time - writer->partition->start) / NS_PER_MS) : NOTHING;
}

static void insert_row(Writer *writer, int64_t service, int64_t series, RowHead head,
                       const GArray *samples)
{
    Value total;
    int64_t id = store_samples(writer, service, samples, &total);
    bool thinned = head.cover.to;
    database_run(writer->db,
                 thinned ? "INSERT INTO thinned VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
                         : "INSERT INTO profiles VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 VALUES(NUMBER(service), NUMBER(head.level),
                        NUMBER(partition_offset(writer->partition, head.time)), NUMBER(series),
                        NUMBER(id), NUMBER(head.count), NUMBER(head.active), total,
                        time_value(writer, head.end), time_value(writer, head.cover.from),
                        time_value(writer, head.cover.to)));
    int64_t span = level_span(head.level);
    if (thinned || head.level == LEVEL_WINDOW)
        gain(writer, service, (Holding){.finest = span, .thinned = thinned ? span : 0});
}

void writer_add_own(Writer *writer, int64_t service, int64_t series, RowHead head, GArray *samples)
{
    samples_compact(samples);
    insert_row(writer, service, series, head, samples);
}

static void mark_stale(Writer *writer, int64_t service, int64_t time)
{
    Change *change = change_of(writer, service);
    if (change->marked_minute == time / NS_PER_MINUTE)
        return;
    change->marked_minute = time / NS_PER_MINUTE;
    for (Level level = LEVEL_MINUTE; level <= LEVEL_HOUR; level++) {
        int64_t start = partition_offset(writer->partition, time - time % level_span(level));
        database_run(writer->db, "INSERT OR REPLACE INTO stale VALUES (?, ?, ?, ?)",
                     VALUES(NUMBER(service), NUMBER(level), NUMBER(start), NUMBER(writer->now)));
    }
}

void writer_add_translated(Writer *writer, const Translated *row, RowHead head)
{
    insert_row(writer, row->service, row->series, head, row->samples);
    if (head.level == LEVEL_WINDOW)
        mark_stale(writer, row->service, head.time);
}

int64_t writer_add(Writer *writer, const Series *series, RowHead head, ForeignSamples samples)
{
    g_auto(Translated) row = {0};
    open_services_translate(writer->services, series, samples, samples.samples->len, &row);
    samples_compact(row.samples);
    writer_add_translated(writer, &row, head);
    return row.service;
}

int64_t writer_add_import(Writer *writer, const Translated *row, const Profile *profile,
                          int64_t file)
{
    Value total;
    int64_t id = store_samples(writer, row->service, row->samples, &total);
    Witness *witness = &writer->witness;
    witness->imports_from =
        witness->imports_to ? MIN(witness->imports_from, profile->from) : profile->from;
    witness->imports_to = MAX(witness->imports_to, MAX(profile->to, profile->from + 1));
    database_run(writer->db, "INSERT INTO imports VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                 VALUES(NUMBER(row->service), NUMBER(profile->from), NUMBER(id),
                        NUMBER(row->series), NUMBER(file ? file : id), NUMBER(profile->to),
                        NUMBER(profile->pod_time), total));
    return file ? file : id;
}

bool writer_reserve(const StackTable *table, const GArray *samples, GError **error)
{
    return memory_reserve(stack_table_copy_bytes(table) + 3 * sizeof(Sample) * samples->len, error);
}

Database *writer_begin(Writer *writer, int64_t now)
{
    writer->now = now;
    open_services_set_time(writer->services, now);
    writer->changes_before = database_changes(writer->db);
    database_run(writer->db, "BEGIN IMMEDIATE", NULL);
    return writer->db;
}

/* Done before the commit, so that no reader finds rows that the holdings deny. */
static void store_gain(Writer *writer, int64_t service, Holding more)
{
    sqlite3_stmt *row = database_query(
        writer->db, "SELECT namespace, bytes, finest, thinned FROM services WHERE id = ?",
        VALUES(NUMBER(service)));
    if (!database_next(writer->db, row))
        return;
    holdings_add(writer->partition->holdings, database_text(row, 0), more);
    holding_add(&more, (Holding){sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2),
                                 sqlite3_column_int64(row, 3)});
    sqlite3_reset(row);
    database_run(
        writer->db, "UPDATE services SET bytes = ?, finest = ?, thinned = ? WHERE id = ?",
        VALUES(NUMBER(more.bytes), NUMBER(more.finest), NUMBER(more.thinned), NUMBER(service)));
}

static void gain_bytes(void *writer, int64_t service, int64_t bytes)
{
    gain(writer, service, (Holding){bytes});
}

bool writer_commit(Writer *writer, GError **error)
{
    open_services_store(writer->services, gain_bytes, writer);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, writer->changes);
    for (void *service, *change; g_hash_table_iter_next(&iterator, &service, &change);)
        store_gain(writer, (int64_t)GPOINTER_TO_SIZE(service), ((Change *)change)->gain);
    g_hash_table_remove_all(writer->changes);
    if (database_changes(writer->db) == writer->changes_before)
        return database_end(writer->db, error);

    database_run(writer->db, "UPDATE commits SET count = count + 1", NULL);
    int64_t commits = database_number(writer->db, "SELECT count FROM commits", NULL);
    if (!database_end(writer->db, error))
        return false;
    writer->witness.commits = commits;
    witness_save(writer->path, writer->witness);
    return true;
}

int64_t writer_used_at(const Writer *writer)
{
    return writer->now;
}

void writer_forget_idle(Writer *writer, int64_t services_before, int64_t maps_before)
{
    open_services_forget_idle(writer->services, services_before, maps_before);
}
