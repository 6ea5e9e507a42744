/* The reads that need no samples: series, stored profiles and the labels of samples. */
#include "collector/store/embedded/walk.h"

#define COST_PER_SERIES_PARSED (5 * STORE_ROW_COST)

/* A series whose own labels pass the selector. */
typedef struct {
    Series *series;
    bool found;
} Candidate;

typedef struct {
    Scan scan;
    GHashTable *judged; /* key to place among the candidates + 1, or 0 for one that fails */
    GArray *candidates;
    GPtrArray *found;
    GArray *rows;

    /* For the present service and partition. */
    Database *db;
    int64_t service;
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
    while (!passes && database_next(finder->db, rows) && scan_charge(&finder->scan, STORE_ROW_COST))
        passes = matcher_matches(matcher, database_text(rows, 0));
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

/* The series' place among the candidates + 1, or 0. Most series come again in every partition. */
static unsigned judge(Finder *finder, const char *key)
{
    void *known;
    if (g_hash_table_lookup_extended(finder->judged, key, NULL, &known))
        return GPOINTER_TO_UINT(known);

    scan_charge(&finder->scan, COST_PER_SERIES_PARSED);
    g_autoptr(Series) series = series_from_key(key);
    if (!series)
        database_damaged(finder->db, "a series cannot be read");
    unsigned place = 0;
    if (series && series_own_labels_match(series, finder->scan.query->selector)) {
        Candidate candidate = {g_steal_pointer(&series)};
        place = g_array_append_val(finder->candidates, candidate)->len;
    }
    if (place || g_hash_table_size(finder->judged) < STORE_MAX_SERIES)
        g_hash_table_insert(finder->judged, g_strdup(key), GUINT_TO_POINTER(place));
    return place;
}

static void mark_found(Finder *finder, unsigned place)
{
    Candidate *candidate = &g_array_index(finder->candidates, Candidate, place);
    if (!candidate->found)
        g_ptr_array_add(finder->found, series_ref(candidate->series));
    candidate->found = true;
}

static bool check_count(Finder *finder)
{
    return store_check_series(finder->candidates->len, &finder->scan.error);
}

static void search_service(Finder *finder, const Source *source)
{
    g_hash_table_remove_all(finder->sample_verdicts);
    g_autoptr(GHashTable) members = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    sqlite3_stmt *rows = partition_query_series(finder->db, finder->service);
    while (database_next(finder->db, rows) && scan_charge(&finder->scan, STORE_ROW_COST) &&
           check_count(finder)) {
        unsigned place = judge(finder, database_text(rows, 2));
        const Candidate *candidate =
            place ? &g_array_index(finder->candidates, Candidate, place - 1) : NULL;
        if (candidate && !candidate->found && samples_may_match(finder, candidate->series))
            g_hash_table_insert(members, GSIZE_TO_POINTER(sqlite3_column_int64(rows, 0)),
                                g_memdup2(&(Member){place - 1}, sizeof(Member)));
    }
    if (!g_hash_table_size(members))
        return;

    g_array_set_size(finder->rows, 0);
    scan_rows(&finder->scan, source, finder->service, members, finder->rows);
    for (unsigned i = 0; i < finder->rows->len; i++)
        mark_found(finder, g_array_index(finder->rows, Row, i).series);
}

static void search_source(Finder *finder, Source *source)
{
    Database *db = finder->db = scan_open(&finder->scan, source);
    sqlite3_stmt *rows = database_query(db, "SELECT id, namespace, name FROM services", NULL);
    while (database_next(db, rows) && scan_charge(&finder->scan, STORE_ROW_COST)) {
        finder->service = sqlite3_column_int64(rows, 0);
        if (service_may_match(finder->scan.query->selector, database_text(rows, 1),
                              database_text(rows, 2)))
            search_service(finder, source);
    }
    scan_close(&finder->scan, source);
}

static void clear_candidate(void *candidate)
{
    series_unref(((Candidate *)candidate)->series);
}

typedef struct {
    Store *store;
    const StoreQuery *query;
    const char *name;
    GHashTable *found;
} Request;

static void *try_series(void *data, GError **error)
{
    const Request *request = data;
    g_autoptr(GHashTable) judged =
        g_hash_table_new_full(series_key_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) verdicts = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(Row));
    g_autoptr(GPtrArray) found = series_array_new();
    g_array_set_clear_func(candidates, clear_candidate);

    Finder finder = {scan_begin(request->store, request->query, 0),
                     judged,
                     candidates,
                     found,
                     rows,
                     .sample_verdicts = verdicts};
    /* Whole hours come first: their one roll-up finds most series for the least reading. */
    unsigned count = finder.scan.sources->len;
    for (unsigned i = 1; i <= count && !finder.scan.error; i++)
        search_source(&finder, &g_array_index(finder.scan.sources, Source, i % count));
    return scan_end(&finder.scan, error) ? g_steal_pointer(&found) : NULL;
}

GPtrArray *embedded_series(Store *store, const StoreQuery *query, GError **error)
{
    return scan_retry(try_series, &(Request){store, query}, error);
}

static void list_row(Walk *walk, Scan *scan, const Row *row, GArray *list)
{
    StoredProfile profile = {.series = scan->query->series->pdata[row->series],
                             .from = row->from,
                             .to = row->to,
                             .total = row->exact_total};
    if (walk_filters(walk, row->series)) {
        Sum total = samples_total(walk_samples(walk, row));
        profile.total = CLAMP(total, INT64_MIN, INT64_MAX);
    }
    if (!profile.total && row->id.window != IMPORT_WINDOW)
        return;
    profile_id_format(row->id, profile.id);
    store_check_listed(&scan->store->base.limits, g_array_append_val(list, profile)->len,
                       scan->error ? NULL : &scan->error);
}

static void *try_list(void *data, GError **error)
{
    const Request *request = data;
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(StoredProfile));
    Scan scan = scan_begin(request->store, request->query, WINDOW_NS);
    Walk *walk = walk_new(&scan, request->query->series, false);
    while (walk_next_service(walk))
        for (const Row *row; (row = walk_next_row(walk));)
            list_row(walk, &scan, row, list);
    walk_free(walk);
    return scan_end(&scan, error) ? g_steal_pointer(&list) : NULL;
}

GArray *embedded_list(Store *store, const StoreQuery *query, GError **error)
{
    return scan_retry(try_list, &(Request){store, query}, error);
}

static void read_sample_labels(Scan *scan, Database *db, const Labels *labels,
                               const Request *request)
{
    int64_t service =
        partition_find_service(db, labels_get(labels, "namespace"), labels_get(labels, "service"));
    sqlite3_stmt *rows =
        request->name
            ? query_sample_values(db, service, request->name)
            : database_query(db, "SELECT DISTINCT name FROM sample_labels WHERE service = ?",
                             VALUES(NUMBER(service)));
    while (database_next(db, rows) && scan_charge(scan, STORE_ROW_COST))
        if (*database_text(rows, 0) && g_hash_table_size(request->found) < STORE_MAX_SERIES)
            g_hash_table_add(request->found, g_strdup(database_text(rows, 0)));
}

static void *try_sample_labels(void *data, GError **error)
{
    const Request *request = data;
    const GPtrArray *series = request->query->series;
    Scan scan = scan_begin(request->store, request->query, 0);
    Walk *walk = walk_new(&scan, series, false);
    while (walk_next_service(walk)) {
        const Series *first = series->pdata[g_array_index(walk_service_series(walk), uint32_t, 0)];
        for (unsigned i = 0; i < scan.sources->len && scan_charge(&scan, STORE_ROW_COST); i++) {
            Source *source = &g_array_index(scan.sources, Source, i);
            read_sample_labels(&scan, scan_open(&scan, source), first->labels, request);
            scan_close(&scan, source);
        }
    }
    walk_free(walk);
    return scan_end(&scan, error) ? request->found : NULL;
}

bool embedded_sample_labels(Store *store, const StoreQuery *query, const char *name,
                            GHashTable *found, GError **error)
{
    if (g_strcmp0(name, "namespace") == 0)
        return true;
    return scan_retry(try_sample_labels, &(Request){store, query, name, found}, error);
}
