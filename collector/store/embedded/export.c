#include "collector/store/embedded/export.h"

#include "collector/store/embedded/walk.h"

static void clear_hour(void *hour)
{
    g_free(((ExportedHour *)hour)->name);
    g_free(((ExportedHour *)hour)->lasting_name);
}

static bool count_rows(Catalog *catalog, Partition *partition, ExportedHour *hour, GError **error)
{
    Database *db = catalog_read(catalog, partition);
    hour->rows =
        database_number(db,
                        "SELECT (SELECT count(*) FROM profiles WHERE level = 0)"
                        " + (SELECT count(*) FROM imports) + (SELECT count(*) FROM losses)",
                        NULL);
    if (!partition_is_of_format_2(partition)) {
        hour->rows += database_number(db, "SELECT sum(count) FROM thinned", NULL);
        hour->shape += database_number(db, "SELECT sum(samples * 8 + level) FROM thinned", NULL);
    }
    g_autoptr(GError) cause = NULL;
    if (catalog_end_read(catalog, partition, db, &cause))
        return true;
    hour->corrupt = cause->code == KILN_ERROR_CONFLICT;
    if (!hour->corrupt)
        g_propagate_error(error, g_steal_pointer(&cause));
    return hour->corrupt;
}

GArray *embedded_hours(Store *store, GError **error)
{
    Catalog *catalog = ((Embedded *)store)->catalog;
    catalog_measure(catalog);
    g_autoptr(GArray) all = catalog_list(catalog);
    g_autoptr(GArray) hours = g_array_new(FALSE, FALSE, sizeof(ExportedHour));
    g_array_set_clear_func(hours, clear_hour);
    for (unsigned i = 0; i < all->len; i++) {
        const Listed *listed = &g_array_index(all, Listed, i);
        if (partition_is_rollup(listed->partition))
            continue;
        ExportedHour hour = {.start = listed->partition->start,
                             .end = partition_end(listed->partition),
                             .is_thinned = listed->partition->is_thinned,
                             .shape = 1,
                             .bytes = listed->facts.bytes,
                             .corrupt = listed->facts.state != PARTITION_READY};
        if (!hour.corrupt && !count_rows(catalog, listed->partition, &hour, error))
            return NULL;
        hour.name = g_path_get_basename(listed->partition->stem);
        hour.lasting_name = g_strdup(hour.name);
        if (listed->partition->edition)
            *strrchr(hour.lasting_name, '-') = '\0';
        g_array_append_val(hours, hour);
    }
    return g_steal_pointer(&hours);
}

/* Also one that holds nothing but marks and losses. */
static void choose_one_source(Scan *scan, const ExportedHour *hour)
{
    for (unsigned i = 0; i < scan->sources->len; i++)
        partition_unref(g_array_index(scan->sources, Source, i).partition);
    g_array_set_size(scan->sources, 0);
    g_autoptr(GArray) all = catalog_list(scan->store->catalog);
    for (unsigned i = 0; i < all->len; i++) {
        Partition *partition = g_array_index(all, Listed, i).partition;
        if (!g_str_has_suffix(partition->stem, hour->name))
            continue;
        Source source = {partition_ref(partition), true, true, .to = INT64_MAX};
        g_array_append_val(scan->sources, source);
    }
}

static GPtrArray *read_series(Database *db)
{
    GPtrArray *all = series_array_new();
    sqlite3_stmt *rows = database_query(db, "SELECT key FROM series", NULL);
    while (database_next(db, rows)) {
        Series *series = series_from_key(database_text(rows, 0));
        if (series)
            g_ptr_array_add(all, series);
        else
            database_damaged(db, "a series cannot be read");
    }
    return all;
}

/* Returns the fingerprints of the imports, by their files' numbers. */
static GHashTable *export_runs(Database *db, ExportSink sink)
{
    GHashTable *fingerprints = g_hash_table_new(NULL, NULL);
    sqlite3_stmt *rows = database_query(db, "SELECT id, time FROM runs WHERE time > 0", NULL);
    while (database_next(db, rows)) {
        int64_t time = sqlite3_column_int64(rows, 1);
        if (sqlite3_column_type(rows, 0) == SQLITE_TEXT)
            sink.mark(database_text(rows, 0), time, sink.data);
        else
            g_hash_table_insert(fingerprints, GSIZE_TO_POINTER(time),
                                GSIZE_TO_POINTER(sqlite3_column_int64(rows, 0)));
    }
    return fingerprints;
}

static void export_row(Scan *scan, Walk *walk, const Row *row, const Series *series,
                       GHashTable *fingerprints, ExportSink sink)
{
    const GArray *samples = walk_samples(walk, row);
    ExportedProfile profile = {
        row->id,
        row->samples,
        series,
        row->thinned.to ? row->thinned.from : row->from,
        row->active,
        row->thinned.to ? row->count : 0,
        row->thinned.to ?: row->end,
        GPOINTER_TO_SIZE(g_hash_table_lookup(fingerprints, GSIZE_TO_POINTER(row->id.row))),
        walk_table(walk),
        samples};
    if (!scan->error && !database_failed(g_array_index(scan->sources, Source, 0).db))
        sink.profile(&profile, sink.data, &scan->error);
}

static void export_source(Scan *scan, Source *source, ExportSink sink)
{
    source->pinned = true;
    Database *db = scan_open(scan, source);
    sqlite3_stmt *losses = database_query(db, "SELECT * FROM losses", NULL);
    while (database_next(db, losses))
        sink.loss(scan_loss_at(losses), sink.data);

    g_autoptr(GHashTable) fingerprints = export_runs(db, sink);
    g_autoptr(GPtrArray) series = read_series(db);
    g_autoptr(Walk) walk = walk_new(scan, series, false);
    while (walk_next_service(walk))
        for (const Row *row; (row = walk_next_row(walk));)
            export_row(scan, walk, row, series->pdata[row->series], fingerprints, sink);
}

bool embedded_export(Store *store, const ExportedHour *hour, ExportSink sink, GError **error)
{
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    StoreQuery query = {.to = INT64_MAX, .max_cost = UINT64_MAX, .warnings = warnings};
    Scan scan = scan_begin(store, &query, (Detail){.imports = true});
    choose_one_source(&scan, hour);
    if (scan.sources->len)
        export_source(&scan, &g_array_index(scan.sources, Source, 0), sink);
    return scan_end(&scan, error);
}
