/* A service at a time, and within it a series at a time, so that memory holds one service's stacks
 * and one series' samples. */
#include "collector/store/embedded/condense.h"

#include "collector/memory/budget.h"
#include "collector/store/embedded/extents.h"
#include "collector/store/embedded/outlines.h"

typedef struct {
    Partition *partition;
    Database *db;
    const TailMap *map; /* for the present service */
} Input;

typedef struct {
    const Input *input;
    int64_t samples;
} Part;

/* What one series adds up to. */
typedef struct {
    RowHead head;
    GArray *parts;
} Total;

typedef struct {
    Input *inputs;
    unsigned input_count;
    Writer *writer;
    Allowance *allowance;
    GError *error;

    /* For the present service. */
    ServiceTable *table;
    GHashTable *totals; /* by the series' key */
} Condensing;

static void free_total(void *total)
{
    g_array_unref(((Total *)total)->parts);
    g_free(total);
}

/* The writer needs about as much again as the table. */
static bool has_memory(Condensing *work)
{
    size_t bytes = work->table ? service_table_bytes(work->table) : 0;
    if (bytes < memory_share(SHARE_SMALL_WORK) || memory_is_spare(bytes))
        return true;
    memory_reclaim();
    return memory_is_spare(bytes) ||
           fail_with(&work->error, KILN_ERROR_LIMIT, "a service's stacks do not fit in memory");
}

static bool goes_on(Condensing *work)
{
    for (unsigned i = 0; i < work->input_count; i++)
        if (database_failed(work->inputs[i].db))
            return false;
    return !work->error && has_memory(work) &&
           allowance_check(work->allowance, writer_partition(work->writer), &work->error);
}

static void add_part(Condensing *work, const Input *input, const char *key, sqlite3_stmt *row,
                     Span extent)
{
    const Partition *file = writer_partition(work->writer);
    Total *total = g_hash_table_lookup(work->totals, key);
    if (!total) {
        total = g_new(Total, 1);
        *total = (Total){{file->level, file->start, .cover = extent},
                         g_array_new(FALSE, FALSE, sizeof(Part))};
        g_hash_table_insert(work->totals, g_strdup(key), total);
    }
    Span *cover = &total->head.cover;
    *cover = (Span){MIN(cover->from, extent.from), MAX(cover->to, extent.to)};
    row_head_add(&total->head, sqlite3_column_int64(row, COLUMN_COUNT),
                 sqlite3_column_int64(row, COLUMN_ACTIVE),
                 partition_read_end(input->partition, row, COLUMN_END));
    Part part = {input, sqlite3_column_int64(row, COLUMN_SAMPLES)};
    g_array_append_val(total->parts, part);
}

/* Whether there were any. */
static bool add_rows(Condensing *work, const Input *input, const char *sql, int64_t service,
                     GHashTable *keys, const Extents *extents)
{
    bool any = false;
    sqlite3_stmt *rows =
        database_query(input->db, sql, VALUES(NUMBER(service), NUMBER(LEVEL_HOUR)));
    for (; database_next(input->db, rows); any = true) {
        int64_t series = sqlite3_column_int64(rows, COLUMN_SERIES);
        const char *key = g_hash_table_lookup(keys, GSIZE_TO_POINTER(series));
        if (key)
            add_part(work, input, key, rows, extents_find(extents, series, 0));
        else
            database_damaged(input->db, "a profile's series is missing");
    }
    return any;
}

static void read_input(Condensing *work, Input *input, const char *namespace, const char *name)
{
    Database *db = input->db;
    int64_t service = partition_find_service(db, namespace, name);
    if (database_number(db, "SELECT 1 FROM stale WHERE service = ?", VALUES(NUMBER(service)))) {
        fail_with(&work->error, KILN_ERROR_CONFLICT, "late data has come");
        return;
    }
    g_autoptr(GHashTable) keys = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (sqlite3_stmt *rows = partition_query_series(db, service); database_next(db, rows);)
        g_hash_table_insert(keys, GSIZE_TO_POINTER(sqlite3_column_int64(rows, 0)),
                            g_strdup(database_text(rows, 2)));

    g_autoptr(Extents) extents =
        extents_read(input->partition, db, service, writer_partition(work->writer)->level);
    bool any = add_rows(work, input,
                        "SELECT * FROM profiles WHERE service = ? AND level = ? AND series > 0",
                        service, keys, extents);
    if (!partition_is_of_format_2(input->partition))
        any |= add_rows(work, input, "SELECT * FROM thinned WHERE service = ? AND level >= ?",
                        service, keys, extents);
    input->map =
        any ? service_table_load(work->table, input->partition, db, service, &work->error) : NULL;
}

static void append_part(Part part, GArray *samples)
{
    IdMap stacks = tail_map_stacks(part.input->map), sets = tail_map_label_sets(part.input->map);
    unsigned before = samples->len;
    partition_read_samples(part.input->db, part.samples, samples);
    for (unsigned i = before; i < samples->len; i++) {
        Sample *sample = &g_array_index(samples, Sample, i);
        if (sample->stack >= stacks.count || sample->labels >= sets.count) {
            database_damaged(part.input->db, "a profile has a stack that its table lacks");
            g_array_set_size(samples, before);
            return;
        }
        *sample = (Sample){stacks.ids[sample->stack], sets.ids[sample->labels], sample->value};
    }
}

static void write_total(Condensing *work, const char *key, const Total *total)
{
    g_autoptr(GArray) samples = samples_new();
    unsigned compacted = 0;
    for (unsigned i = 0; i < total->parts->len; i++) {
        append_part(g_array_index(total->parts, Part, i), samples);
        if (samples->len > 4 * compacted) {
            samples_compact(samples);
            compacted = samples->len;
        }
    }
    g_autoptr(Series) series = series_from_key(key);
    if (series)
        writer_add(
            work->writer, series, total->head,
            (ForeignSamples){service_table_stacks(work->table), samples, .comes_again = true});
    else
        database_damaged(g_array_index(total->parts, Part, 0).input->db, "a series cannot be read");
}

static void condense_service(Condensing *work, const char *namespace, const char *name)
{
    /* A cache of its own, so that queries neither wait for the table nor lose theirs. */
    TableCache *cache = table_cache_new();
    work->table = table_cache_take(cache, namespace, name, 0);
    g_autoptr(GHashTable) totals = work->totals =
        g_hash_table_new_full(series_key_hash, g_str_equal, g_free, free_total);
    for (unsigned i = 0; i < work->input_count && goes_on(work); i++)
        read_input(work, &work->inputs[i], namespace, name);

    writer_begin(work->writer, 0);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, totals);
    for (void *key, *total; g_hash_table_iter_next(&iterator, &key, &total) && goes_on(work);)
        write_total(work, key, total);
    writer_commit(work->writer, work->error ? NULL : &work->error);
    writer_forget_idle(work->writer, INT64_MAX, INT64_MAX);
    table_cache_give_back(cache, g_steal_pointer(&work->table));
    table_cache_free(cache);
}

static void condense_all(Condensing *work, GHashTable *namespaces)
{
    g_autoptr(GHashTable) services = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < work->input_count; i++) {
        Database *db = work->inputs[i].db;
        sqlite3_stmt *rows = database_query(db, "SELECT namespace, name FROM services", NULL);
        while (database_next(db, rows))
            if (g_hash_table_contains(namespaces, database_text(rows, 0)))
                g_hash_table_add(services, g_strjoin(SERIES_SEPARATOR, database_text(rows, 0),
                                                     database_text(rows, 1), NULL));
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, services);
    for (void *both; g_hash_table_iter_next(&iterator, &both, NULL) && goes_on(work);) {
        g_auto(GStrv) names = g_strsplit(both, SERIES_SEPARATOR, 2);
        condense_service(work, names[0], names[1]);
    }
}

Partition *condense(Embedded *store, const GPtrArray *sources, GHashTable *namespaces, Level level,
                    int64_t start, Allowance *allowance, GError **error)
{
    Catalog *catalog = store->catalog;
    g_autoptr(Partition) file =
        catalog_create(catalog, partition_first_edition(level, start, true), error);
    if (!file)
        return NULL;
    g_autofree Input *inputs = g_new(Input, sources->len);
    for (unsigned i = 0; i < sources->len; i++)
        inputs[i] = (Input){sources->pdata[i], catalog_read(catalog, sources->pdata[i])};
    Condensing work = {inputs, sources->len,
                       writer_open(file, PARTITION_UNFINISHED, USUAL_LOG_BYTES / 4), allowance};
    condense_all(&work, namespaces);
    if (goes_on(&work))
        outlines_write(work.writer, store->base.limits.outlined_stacks, allowance, &work.error);
    writer_close(work.writer);
    for (unsigned i = 0; i < sources->len; i++)
        catalog_end_read(catalog, inputs[i].partition, inputs[i].db,
                         work.error ? NULL : &work.error);
    if (work.error) {
        g_propagate_error(error, work.error);
        partition_move(file, PARTITION_UNFINISHED, PARTITION_DELETED, NULL);
        return NULL;
    }
    allowance_spend(allowance, file);
    return g_steal_pointer(&file);
}
