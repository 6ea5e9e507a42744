#include "collector/store/embedded/outlines.h"

#include "collector/store/embedded/table_cache.h"
#include "lib/profile/table_tail.h"

typedef struct {
    Writer *writer;
    Database *db;
    int64_t service;
    StackTable *stacks;
    const TailMap *map;
} Service;

/* On the service's table. Sets how many rows it added. */
static GArray *add_up_family(const Service *service, int64_t family, int64_t *count)
{
    Tally *tally = tally_new(TALLY_DENSE);
    RowAdder *adder = row_adder_new(service->map, tally_dense_sums(tally, service->stacks));
    sqlite3_stmt *rows = database_query(
        service->db,
        "SELECT samples FROM (SELECT series, samples FROM profiles WHERE service = ?1"
        " UNION ALL SELECT series, samples FROM thinned WHERE service = ?1)"
        " CROSS JOIN series ON id = series WHERE family = ?2",
        VALUES(NUMBER(service->service), NUMBER(family)));
    for (*count = 0; database_next(service->db, rows); ++*count)
        partition_add_up_samples(service->db, sqlite3_column_int64(rows, 0), adder);
    row_adder_finish(adder);
    GArray *sums = samples_new();
    tally_append_to(tally, NULL, sums);
    tally_free(tally);
    return sums;
}

static bool write_family(const Service *service, int64_t family, GError **error)
{
    int64_t rows;
    g_autoptr(GArray) sums = add_up_family(service, family, &rows);
    g_autoptr(StackTable) table = stack_table_new();
    g_autoptr(GArray) samples = samples_new();
    g_autoptr(Outline) outline = outline_new(table, samples, false);
    if (!outline_add(outline, service->stacks, sums, error) || !outline_flush(outline, error))
        return false;

    g_autoptr(GByteArray) row = g_byte_array_new();
    samples_compact(samples);
    samples_encode(samples, row);
    g_autoptr(TailCodec) codec = tail_codec_new();
    g_autoptr(GBytes) tail = table_tail_encode(table, EMPTY_TABLE_SIZE, stack_table_size(table));
    const GByteArray *stacks = tail_compress(codec, tail);
    database_run(service->db, "INSERT INTO outlines VALUES (NULL, ?, ?, ?, ?, ?)",
                 VALUES(NUMBER(service->service), NUMBER(family), NUMBER(rows),
                        BYTES(stacks->data, stacks->len), BYTES(row->data, row->len)));
    writer_note_deleted(service->writer, service->service, -(int64_t)(stacks->len + row->len));
    return true;
}

static bool write_families(const Service *service, GError **error)
{
    sqlite3_stmt *families =
        database_query(service->db, "SELECT id FROM series WHERE service = ? AND family = id",
                       VALUES(NUMBER(service->service)));
    while (database_next(service->db, families))
        if (!write_family(service, sqlite3_column_int64(families, 0), error))
            return false;
    return true;
}

static bool write_service(Service service, uint32_t least_stacks, GError **error)
{
    TableCache *cache = table_cache_new();
    ServiceTable *table = table_cache_take(cache, "", "", 0);
    g_autoptr(GError) refusal = NULL;
    service.stacks = service_table_stacks(table);
    service.map = service_table_load(table, writer_partition(service.writer), service.db,
                                     service.service, &refusal);
    if (service.map && stack_table_size(service.stacks).stacks >= least_stacks)
        write_families(&service, &refusal);
    table_cache_give_back(cache, table);
    table_cache_free(cache);
    if (!refusal)
        return writer_commit(service.writer, error);
    g_propagate_error(error, g_steal_pointer(&refusal));
    return false;
}

bool outlines_write(Writer *writer, uint32_t least_stacks, Allowance *allowance, GError **error)
{
    for (int64_t id = 0;;) {
        Database *db = writer_begin(writer, 0);
        id = database_number(db, "SELECT min(id) FROM services WHERE id > ?", VALUES(NUMBER(id)));
        if (!id)
            return writer_commit(writer, error);
        if (!write_service((Service){writer, db, id}, least_stacks, error) ||
            !allowance_check(allowance, writer_partition(writer), error))
            return false;
    }
}

GArray *outlines_list(Database *db, int64_t service)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(StoredOutline));
    if (!partition_has_outlines(db))
        return all;
    sqlite3_stmt *rows = database_query(
        db, "SELECT id, family, rows FROM outlines WHERE service = ?", VALUES(NUMBER(service)));
    while (database_next(db, rows)) {
        StoredOutline stored = {sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1),
                                sqlite3_column_int64(rows, 2)};
        g_array_append_val(all, stored);
    }
    return all;
}

static bool read_samples(sqlite3_stmt *row, const StackTable *table, GArray *samples)
{
    const void *bytes = sqlite3_column_blob(row, 1);
    bool is_whole = samples_decode(bytes, sqlite3_column_bytes(row, 1), samples);
    uint32_t stacks = stack_table_size(table).stacks;
    for (unsigned i = 0; i < samples->len; i++)
        is_whole &= g_array_index(samples, Sample, i).stack < stacks;
    return is_whole;
}

uint32_t outlines_read(Database *db, int64_t id, Outline *sum, GError **error)
{
    sqlite3_stmt *row =
        database_query(db, "SELECT stacks, samples FROM outlines WHERE id = ?", VALUES(NUMBER(id)));
    g_autoptr(TailCodec) codec = tail_codec_new();
    const void *bytes = database_next(db, row) ? sqlite3_column_blob(row, 0) : NULL;
    const GByteArray *tail =
        bytes ? tail_decompress(codec, bytes, sqlite3_column_bytes(row, 0)) : NULL;
    g_autoptr(StackTable) table = stack_table_new();
    g_autoptr(GArray) samples = samples_new();
    if (!tail || table_tail_reserve(tail->data, tail->len, error)) {
        if (tail && table_tail_append(table, tail->data, tail->len, NULL) &&
            read_samples(row, table, samples))
            outline_add(sum, table, samples, error);
        else
            database_damaged(db, "an outline cannot be read");
    }
    sqlite3_reset(row);
    return stack_table_size(table).stacks;
}
