/* The reads that need no samples: series and the labels of samples. */
#include "collector/store/embedded/walk.h"
#include "collector/store/label_limit.h"

#define COST_PER_SERIES_PARSED (5 * STORE_ROW_COST)

/* Series that are not found at once come again in the next partition, so some are kept parsed. */
#define MOST_AWAITED 20000

/* These tables go by the digests of keys. */
typedef struct {
    Scan scan;
    SeriesSink sink;
    GHashTable *settled; /* the set of those that were found, or whose own labels fail */
    GHashTable *awaited; /* of Series: some of the others */
    GHashTable *earlier; /* of Series: those found only before the range, so far */
    GArray *rows;

    /* For the present service and partition. */
    Database *db;
    int64_t service;
    const char *service_name;
    GHashTable *sample_verdicts; /* Matcher to whether any sample may pass it, + 1 */
} Finder;

static const GPtrArray *matchers_of(const Finder *finder)
{
    static const GPtrArray none = {0};
    const Selector *selector = finder->scan.query->selector;
    return selector ? selector->matchers : &none;
}

static sqlite3_stmt *query_sample_values(Database *db, int64_t service, const char *name)
{
    return database_query(db, "SELECT value FROM sample_labels WHERE service = ? AND name = ?",
                          VALUES(NUMBER(service), TEXT(name)));
}

static bool any_sample_may_pass(Finder *finder, Matcher *matcher)
{
    unsigned verdict = GPOINTER_TO_UINT(g_hash_table_lookup(finder->sample_verdicts, matcher));
    if (verdict)
        return verdict - 1;

    bool passes = matcher_matches(matcher, "");
    sqlite3_stmt *rows = query_sample_values(finder->db, finder->service, matcher->name);
    while (!passes && database_next(finder->db, rows) &&
           scan_charge(&finder->scan, STORE_ROW_COST)) {
        passes = matcher_matches(matcher, database_text(rows, 0));
        if (g_str_equal(database_text(rows, 0), DROPPED_VALUE))
            label_limit_warn(finder->scan.query, finder->service_name, matcher->name);
    }
    g_hash_table_insert(finder->sample_verdicts, matcher, GUINT_TO_POINTER(passes + 1));
    return passes;
}

static bool samples_may_match(Finder *finder, const Series *series)
{
    const GPtrArray *matchers = matchers_of(finder);
    for (unsigned i = 0; i < matchers->len; i++)
        if (series_leaves_to_samples(series, matchers->pdata[i]) &&
            !any_sample_may_pass(finder, matchers->pdata[i]))
            return false;
    return true;
}

static void *digest_of(const char *key)
{
    return GSIZE_TO_POINTER(series_key_digest(key));
}

/* NULL for a series that is settled. */
static Series *judge(Finder *finder, const char *key)
{
    void *digest = digest_of(key);
    if (g_hash_table_contains(finder->settled, digest))
        return NULL;
    Series *awaited = g_hash_table_lookup(finder->awaited, digest);
    if (awaited)
        return series_ref(awaited);

    scan_charge(&finder->scan, COST_PER_SERIES_PARSED);
    g_autoptr(Series) series = series_from_key(key);
    if (!series)
        database_damaged(finder->db, "a series cannot be read");
    if (!series || !series_own_labels_match(series, finder->scan.query->selector)) {
        g_hash_table_add(finder->settled, digest);
        return NULL;
    }
    if (g_hash_table_size(finder->awaited) < MOST_AWAITED)
        g_hash_table_insert(finder->awaited, digest, series_ref(series));
    return g_steal_pointer(&series);
}

static bool is_in_range(const StoreQuery *query, const Row *row)
{
    if (row->thinned.to)
        return row->thinned.to > query->from;
    return row->from >= query->from || (row->is_import && row->to > query->from);
}

/* `candidates` are the members' series. Each that is found is taken out. */
static void search_rows(Finder *finder, Source source, GHashTable *members, GPtrArray *candidates)
{
    Scan *scan = &finder->scan;
    g_array_set_size(finder->rows, 0);
    if (g_hash_table_size(members))
        scan_rows(scan, &source, finder->service, members, finder->rows);
    for (unsigned i = 0; i < finder->rows->len && !scan->error; i++) {
        const Row *row = &g_array_index(finder->rows, Row, i);
        Series *series = candidates->pdata[row->series];
        if (!series)
            continue;
        void *digest = digest_of(series->key);
        if (is_in_range(scan->query, row)) {
            g_hash_table_remove(finder->awaited, digest);
            g_hash_table_remove(finder->earlier, digest);
            if (g_hash_table_add(finder->settled, digest))
                finder->sink.visit(finder->sink.data, series, &scan->error);
            candidates->pdata[row->series] = NULL;
        } else if (!series_is_agents(series)) {
            g_hash_table_insert(finder->earlier, digest, series_ref(series));
        }
    }
}

static gboolean cannot_reach_in(void *id, void *member, void *candidates)
{
    const Series *series = ((GPtrArray *)candidates)->pdata[((Member *)member)->series];
    return !series || series_is_agents(series);
}

static void search_service(Finder *finder, const Source *source)
{
    g_hash_table_remove_all(finder->sample_verdicts);
    g_autoptr(GHashTable) members = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) held = series_array_new();
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    sqlite3_stmt *rows = partition_query_series(finder->db, finder->service);
    while (database_next(finder->db, rows) && scan_charge(&finder->scan, STORE_ROW_COST)) {
        g_autoptr(Series) series = judge(finder, database_text(rows, 2));
        if (!series || !samples_may_match(finder, series))
            continue;
        g_hash_table_insert(members, GSIZE_TO_POINTER(sqlite3_column_int64(rows, 0)),
                            g_memdup2(&(Member){candidates->len}, sizeof(Member)));
        g_ptr_array_add(candidates, series);
        g_ptr_array_add(held, g_steal_pointer(&series));
    }

    /* No roll-up answers before the range, so those rows are read only for the few that need it. */
    int64_t from = finder->scan.query->from;
    Source inside = *source, before = *source;
    inside.from = MAX(source->from, from);
    search_rows(finder, inside, members, candidates);
    if (!source->profiles || source->partition->level != LEVEL_HOUR ||
        source->partition->start >= from)
        return;
    before.to = MIN(source->to, from);
    before.imports = false;
    g_hash_table_foreach_remove(members, cannot_reach_in, candidates);
    search_rows(finder, before, members, candidates);
}

static void search_source(Finder *finder, Source *source)
{
    Database *db = finder->db = scan_open(&finder->scan, source);
    sqlite3_stmt *rows = database_query(db, "SELECT id, namespace, name FROM services", NULL);
    while (database_next(db, rows) && scan_charge(&finder->scan, STORE_ROW_COST)) {
        finder->service = sqlite3_column_int64(rows, 0);
        finder->service_name = database_text(rows, 2);
        if (store_wants_service(finder->scan.query, database_text(rows, 1), database_text(rows, 2)))
            search_service(finder, source);
    }
    scan_close(&finder->scan, source);
}

bool embedded_series(Store *store, const StoreQuery *query, SeriesSink sink, GError **error)
{
    g_autoptr(GHashTable) settled = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) awaited =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)series_unref);
    g_autoptr(GHashTable) earlier =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)series_unref);
    g_autoptr(GHashTable) verdicts = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(Row));
    Finder finder = {scan_begin(store, query, (Detail){0, INT64_MAX, sink.reach, true}),
                     sink,
                     settled,
                     awaited,
                     earlier,
                     rows,
                     .sample_verdicts = verdicts};
    /* Whole hours come first: their one roll-up finds most series for the least reading. */
    unsigned count = finder.scan.sources->len;
    for (unsigned i = 1; i <= count && !finder.scan.error; i++)
        search_source(&finder, &g_array_index(finder.scan.sources, Source, i % count));

    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, earlier);
    for (void *series; g_hash_table_iter_next(&iterator, NULL, &series);)
        g_ptr_array_add(sink.earlier, series_ref(series));
    return scan_end(&finder.scan, error);
}

static void read_sample_labels(Scan *scan, Database *db, const Labels *labels, const char *name,
                               GHashTable *found)
{
    int64_t service =
        partition_find_service(db, labels_get(labels, "namespace"), labels_get(labels, "service"));
    sqlite3_stmt *rows =
        name ? query_sample_values(db, service, name)
             : database_query(db, "SELECT DISTINCT name FROM sample_labels WHERE service = ?",
                              VALUES(NUMBER(service)));
    while (database_next(db, rows) && scan_charge(scan, STORE_ROW_COST))
        if (*database_text(rows, 0) && g_hash_table_size(found) < STORE_MAX_SERIES)
            g_hash_table_add(found, g_strdup(database_text(rows, 0)));
}

bool embedded_sample_labels(Store *store, const StoreQuery *query, int64_t reach, const char *name,
                            GHashTable *found, GError **error)
{
    const GPtrArray *series = query->series;
    Scan scan = scan_begin(store, query, (Detail){0, INT64_MAX, reach, true});
    Walk *walk = walk_new(&scan, series, false);
    while (walk_next_service(walk)) {
        const Series *first = series->pdata[g_array_index(walk_service_series(walk), uint32_t, 0)];
        for (unsigned i = 0; i < scan.sources->len && scan_charge(&scan, STORE_ROW_COST); i++) {
            Source *source = &g_array_index(scan.sources, Source, i);
            read_sample_labels(&scan, scan_open(&scan, source), first->labels, name, found);
            scan_close(&scan, source);
        }
    }
    walk_free(walk);
    return scan_end(&scan, error);
}
