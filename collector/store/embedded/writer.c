#include "collector/store/embedded/writer.h"

#include <xxhash.h>

#include "collector/store/embedded/page_sums.h"
#include "collector/store/embedded/witness.h"
#include "collector/store/label_limit.h"
#include "lib/base/reserve.h"
#include "lib/profile/stack_map.h"
#include "lib/profile/table_tail.h"

/* Agents move from one shared table to the next over an hour, so a few are in use at once. */
#define KEPT_MAPS 3

typedef struct {
    StackTable *from;
    StackMap *map;
    int64_t used_at;
} SourceMap;

typedef struct {
    int64_t id;
    GHashTable *series;   /* a key's hash to its id */
    GHashTable *families; /* see family_name; to the id of the family's first series */
    StackTable *table;
    TableSize stored; /* how much of the table is in the file */
    LabelLimit label_limit;
    SourceMap maps[KEPT_MAPS]; /* the last used first */
    int64_t marked_minute;     /* marked stale in this transaction, or -1 */
    int64_t used_at;
} Service;

struct Writer {
    Partition *partition;
    Database *db;
    GHashTable *services; /* by namespace and name */
    GHashTable *touched;  /* the services of this transaction */
    GHashTable *gains;    /* the Holding that it adds, by the id of a service */
    int64_t now;

    char *path;
    int64_t changes_before; /* this transaction */
    Witness witness;

    TailCodec *codec;
    GArray *samples;
    GByteArray *encoded;
    GString *name;
};

static void free_service(void *data)
{
    Service *service = data;
    for (unsigned i = 0; i < KEPT_MAPS; i++)
        g_clear_pointer(&service->maps[i].map, stack_map_free);
    label_limit_clear(&service->label_limit);
    g_hash_table_unref(service->series);
    g_hash_table_unref(service->families);
    stack_table_unref(service->table);
    g_free(service);
}

Writer *writer_open(Partition *partition, PartitionState state, uint64_t log_bytes)
{
    Writer *writer = g_new(Writer, 1);
    *writer = (Writer){
        .partition = partition_ref(partition),
        .db = partition_open(partition, state, DATABASE_WRITE),
        .path = partition_path(partition, state),
        .gains = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .services = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_service),
        .touched = g_hash_table_new(NULL, NULL),
        .codec = tail_codec_new(),
        .samples = samples_new(),
        .encoded = g_byte_array_new(),
        .name = g_string_new(NULL),
    };
    g_autofree char *limits = g_strdup_printf("PRAGMA wal_autocheckpoint = %" G_GUINT64_FORMAT
                                              "; PRAGMA journal_size_limit = %" G_GUINT64_FORMAT,
                                              log_bytes / PAGE_BYTES, log_bytes + log_bytes / 4);
    database_script(writer->db, limits);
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
    g_hash_table_unref(writer->gains);
    partition_unref(writer->partition);
    g_hash_table_unref(writer->services);
    g_hash_table_unref(writer->touched);
    tail_codec_free(writer->codec);
    g_array_unref(writer->samples);
    g_byte_array_unref(writer->encoded);
    g_string_free(writer->name, TRUE);
    g_free(writer);
}

Partition *writer_partition(const Writer *writer)
{
    return writer->partition;
}

static void gain(Writer *writer, int64_t service, Holding more)
{
    Holding *holding = g_hash_table_lookup(writer->gains, GSIZE_TO_POINTER(service));
    if (!holding)
        g_hash_table_insert(writer->gains, GSIZE_TO_POINTER(service), holding = g_new0(Holding, 1));
    holding_add(holding, more);
}

static void gain_row(Writer *writer, int64_t service, size_t bytes)
{
    gain(writer, service, (Holding){BYTES_PER_ROW + (int64_t)bytes});
}

void writer_note_deleted(Writer *writer, int64_t service, int64_t bytes)
{
    gain(writer, service, (Holding){-bytes});
}

/* A service's series of one type and source are a family: queries mostly want all or none. */
static char *family_name(const Series *series)
{
    return g_strjoin("\xff", series->type.name, series->type.unit,
                     series->type.kind == TYPE_SUM ? "sum" : "snapshot",
                     labels_get(series->labels, "source"), NULL);
}

/* Pods come and go all hour, and their keys are long. */
static void *hash_of(const char *key)
{
    return GSIZE_TO_POINTER(XXH3_64bits(key, strlen(key)));
}

static void load_series(Database *db, Service *service)
{
    sqlite3_stmt *rows = partition_query_series(db, service->id);
    while (database_next(db, rows)) {
        void *id = GSIZE_TO_POINTER(sqlite3_column_int64(rows, 0));
        const char *key = database_text(rows, 2);
        g_hash_table_insert(service->series, hash_of(key), id);

        bool first = sqlite3_column_int64(rows, 1) == sqlite3_column_int64(rows, 0);
        g_autoptr(Series) series = first ? series_from_key(key) : NULL;
        if (series)
            g_hash_table_insert(service->families, family_name(series), id);
    }
}

/* Given an `error`, it reserves memory, which only a request's work can be refused. */
static bool load_table(Writer *writer, Service *service, GError **error)
{
    sqlite3_stmt *rows =
        database_query(writer->db, "SELECT data FROM tails WHERE service = ? ORDER BY id",
                       VALUES(NUMBER(service->id)));
    while (database_next(writer->db, rows)) {
        const void *bytes = sqlite3_column_blob(rows, 0);
        const GByteArray *tail =
            tail_decompress(writer->codec, bytes, sqlite3_column_bytes(rows, 0));
        if (tail && error && !table_tail_reserve(tail->data, tail->len, error)) {
            sqlite3_reset(rows);
            return false;
        }
        if (!tail || !table_tail_append(service->table, tail->data, tail->len, NULL))
            database_damaged(writer->db, "a stack table cannot be read");
    }
    service->stored = stack_table_size(service->table);
    return true;
}

static Service *open_service(Writer *writer, const char *namespace, const char *name,
                             GError **error)
{
    Service *service = g_new0(Service, 1);
    service->series = g_hash_table_new(NULL, NULL);
    service->families = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    service->table = stack_table_new();
    service->id = partition_find_service(writer->db, namespace, name);
    if (!service->id) {
        service->id = database_run(writer->db, "INSERT INTO services VALUES (NULL, ?, ?, 0, 0, 0)",
                                   VALUES(TEXT(namespace), TEXT(name)));
        gain_row(writer, service->id, 2 * strlen(name));
    }
    load_series(writer->db, service);
    if (!load_table(writer, service, error))
        g_clear_pointer(&service, free_service);
    return service;
}

static Service *service_of(Writer *writer, const Series *series, GError **error)
{
    const char *namespace = labels_get(series->labels, "namespace");
    const char *name = labels_get(series->labels, "service");
    g_string_append(g_string_append_c(g_string_assign(writer->name, namespace), '\xff'), name);
    Service *service = g_hash_table_lookup(writer->services, writer->name->str);
    if (!service) {
        service = open_service(writer, namespace, name, error);
        if (!service)
            return NULL;
        g_hash_table_insert(writer->services, g_strdup(writer->name->str), service);
    }
    if (g_hash_table_add(writer->touched, service))
        service->marked_minute = -1;
    service->used_at = writer->now;
    return service;
}

int64_t writer_service(Writer *writer, const Series *series)
{
    return service_of(writer, series, NULL)->id;
}

static int64_t series_id(Writer *writer, Service *service, const Series *series)
{
    int64_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(service->series, hash_of(series->key)));
    if (id)
        return id;

    id = database_number(writer->db, "SELECT max(id) FROM series", NULL) + 1;
    g_autofree char *name = family_name(series);
    int64_t family = GPOINTER_TO_SIZE(g_hash_table_lookup(service->families, name));
    if (!family && series->type.kind == TYPE_SUM) {
        family = id;
        g_hash_table_insert(service->families, g_steal_pointer(&name), GSIZE_TO_POINTER(id));
    }
    database_run(writer->db, "INSERT INTO series VALUES (?, ?, ?, ?)",
                 VALUES(NUMBER(id), NUMBER(service->id), NUMBER(family),
                        BYTES(series->key, strlen(series->key))));
    gain_row(writer, service->id, strlen(series->key));
    g_hash_table_insert(service->series, hash_of(series->key), GSIZE_TO_POINTER(id));
    return id;
}

static StackMap *kept_map(Service *service, StackTable *from)
{
    unsigned at = 0;
    while (at < KEPT_MAPS - 1 && service->maps[at].from != from)
        at++;
    SourceMap found = service->maps[at];
    if (found.from != from) {
        g_clear_pointer(&found.map, stack_map_free);
        found = (SourceMap){from, stack_map_new_sparse(from, service->table)};
    }
    found.used_at = service->used_at;
    memmove(&service->maps[1], &service->maps[0], at * sizeof found);
    service->maps[0] = found;
    return found.map;
}

/* Into the writer's own array. */
static GArray *translate(Writer *writer, Service *service, ForeignSamples foreign)
{
    GArray *own = g_array_set_size(writer->samples, foreign.samples->len);
    g_autoptr(StackMap) passing =
        foreign.comes_again ? NULL : stack_map_new(foreign.table, service->table);
    StackMap *map = passing ? passing : kept_map(service, foreign.table);
    g_autoptr(GRWLockReaderLocker) locker =
        foreign.lock ? g_rw_lock_reader_locker_new(foreign.lock) : NULL;

    LabelSetId last_foreign = NO_LABELS, last_own = NO_LABELS;
    for (unsigned i = 0; i < own->len; i++) {
        Sample sample = g_array_index(foreign.samples, Sample, i);
        if (sample.labels != last_foreign) {
            uint32_t sets = stack_table_size(service->table).label_sets;
            bool room = writer->partition->level != LEVEL_HOUR || sets < MAX_LABEL_SETS;
            last_own = room ? stack_map_labels(map, sample.labels)
                            : label_limit_copy(&service->label_limit, sets, foreign.table,
                                               sample.labels, service->table);
            last_foreign = sample.labels;
        }
        g_array_index(own, Sample, i) =
            (Sample){stack_map_stack(map, sample.stack), last_own, sample.value};
    }
    return own;
}

/* Returns the id of the samples, and their total: exact, if an int64 holds it. */
static int64_t store_samples(Writer *writer, int64_t service, GArray *samples, Value *total)
{
    samples_compact(samples);
    Sum sum = samples_total(samples);
    *total = sum == (int64_t)sum ? NUMBER((int64_t)sum) : REAL((double)sum);
    samples_encode(samples, writer->encoded);
    gain_row(writer, service, writer->encoded->len);
    return database_run(writer->db, "INSERT INTO samples(data) VALUES (?)",
                        VALUES(BYTES(writer->encoded->data, writer->encoded->len)));
}

static Value time_value(const Writer *writer, int64_t time)
{
    return time ? NUMBER((time - writer->partition->start) / NS_PER_MS) : NOTHING;
}

void writer_add_own(Writer *writer, int64_t service, int64_t series, RowHead head, GArray *samples)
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

static void mark_stale(Writer *writer, Service *service, int64_t time)
{
    if (service->marked_minute == time / NS_PER_MINUTE)
        return;
    service->marked_minute = time / NS_PER_MINUTE;
    for (Level level = LEVEL_MINUTE; level <= LEVEL_HOUR; level++) {
        int64_t start = partition_offset(writer->partition, time - time % level_span(level));
        database_run(
            writer->db, "INSERT OR REPLACE INTO stale VALUES (?, ?, ?, ?)",
            VALUES(NUMBER(service->id), NUMBER(level), NUMBER(start), NUMBER(writer->now)));
    }
}

int64_t writer_add(Writer *writer, const Series *series, RowHead head, ForeignSamples samples)
{
    Service *service = service_of(writer, series, NULL);
    writer_add_own(writer, service->id, series_id(writer, service, series), head,
                   translate(writer, service, samples));
    if (head.level == LEVEL_WINDOW)
        mark_stale(writer, service, head.time);
    return service->id;
}

int64_t writer_add_import(Writer *writer, const Profile *profile, int64_t file)
{
    g_autoptr(Series) series = series_new(profile->labels, profile->type);
    Service *service = service_of(writer, series, NULL);
    ForeignSamples samples = {.table = profile->table, .samples = profile->samples};
    Value total;
    int64_t id = store_samples(writer, service->id, translate(writer, service, samples), &total);
    Witness *witness = &writer->witness;
    witness->imports_from =
        witness->imports_to ? MIN(witness->imports_from, profile->from) : profile->from;
    witness->imports_to = MAX(witness->imports_to, MAX(profile->to, profile->from + 1));
    int64_t own_series = series_id(writer, service, series);
    database_run(writer->db, "INSERT INTO imports VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                 VALUES(NUMBER(service->id), NUMBER(profile->from), NUMBER(id), NUMBER(own_series),
                        NUMBER(file ? file : id), NUMBER(profile->to), NUMBER(profile->pod_time),
                        total));
    return file ? file : id;
}

bool writer_has_room(Writer *writer, const Series *series, size_t max_bytes, GError **error)
{
    const Service *service = service_of(writer, series, error);
    if (!service)
        return false;
    return stack_table_bytes(service->table) < max_bytes ||
           fail_with(error, KILN_ERROR_LIMIT,
                     "service \"%s\" is past the limit of %zu MiB of distinct stacks in an hour",
                     labels_get(series->labels, "service"), max_bytes >> 20);
}

bool writer_reserve(const StackTable *table, const GArray *samples, GError **error)
{
    return memory_reserve(stack_table_copy_bytes(table) + 3 * sizeof(Sample) * samples->len, error);
}

/* A few MiB of what is new. False once nothing is. */
static bool store_tail(Writer *writer, Service *service)
{
    const StackTable *table = service->table;
    TableSize size = table_tail_step(table, service->stored, stack_table_size(table));
    g_autoptr(GBytes) tail = table_tail_encode(table, service->stored, size);
    if (!g_bytes_get_size(tail))
        return false;

    const GByteArray *packed = tail_compress(writer->codec, tail);
    database_run(writer->db, "INSERT INTO tails(service, data) VALUES (?, ?)",
                 VALUES(NUMBER(service->id), BYTES(packed->data, packed->len)));
    gain_row(writer, service->id, packed->len);
    for (LabelSetId id = service->stored.label_sets; id < size.label_sets; id++) {
        LabelNode label = stack_table_label_sets(table)[id];
        const char *name = stack_table_string(table, label.name);
        const char *value = stack_table_string(table, label.value);
        int64_t before = database_changes(writer->db);
        database_run(writer->db, "INSERT OR IGNORE INTO sample_labels VALUES (?, ?, ?)",
                     VALUES(NUMBER(service->id), TEXT(name), TEXT(value)));
        if (database_changes(writer->db) != before)
            gain_row(writer, service->id, strlen(name) + strlen(value));
    }
    service->stored = size;
    return true;
}

Database *writer_begin(Writer *writer, int64_t now)
{
    writer->now = now;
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

bool writer_commit(Writer *writer, GError **error)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, writer->touched);
    for (void *service; g_hash_table_iter_next(&iterator, &service, NULL);)
        while (store_tail(writer, service))
            continue;
    g_hash_table_remove_all(writer->touched);

    g_hash_table_iter_init(&iterator, writer->gains);
    for (void *service, *more; g_hash_table_iter_next(&iterator, &service, &more);)
        store_gain(writer, (int64_t)GPOINTER_TO_SIZE(service), *(Holding *)more);
    g_hash_table_remove_all(writer->gains);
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

size_t writer_bytes(const Writer *writer)
{
    size_t bytes = 0;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, writer->services);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        const Service *service = value;
        bytes += stack_table_bytes(service->table);
        for (unsigned i = 0; i < KEPT_MAPS && service->maps[i].map; i++)
            bytes += stack_map_bytes(service->maps[i].map);
    }
    return bytes;
}

int64_t writer_used_at(const Writer *writer)
{
    return writer->now;
}

void writer_forget_idle(Writer *writer, int64_t services_before, int64_t maps_before)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, writer->services);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        Service *service = value;
        for (SourceMap *kept = service->maps; kept < service->maps + KEPT_MAPS; kept++)
            if (kept->map && kept->used_at < maps_before) {
                stack_map_free(kept->map);
                *kept = (SourceMap){0};
            }
        if (service->used_at < services_before)
            g_hash_table_iter_remove(&iterator);
    }
}

static gboolean is_large_and_pushed(void *name, void *value, void *bytes)
{
    const Service *service = value;
    return !service->maps[0].map && stack_table_bytes(service->table) > *(size_t *)bytes;
}

void writer_forget_large(Writer *writer, size_t bytes)
{
    g_hash_table_foreach_remove(writer->services, is_large_and_pushed, &bytes);
}
