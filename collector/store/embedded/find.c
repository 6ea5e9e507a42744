/* The reads that need no samples: series and the labels of samples. */
#include "collector/store/embedded/walk.h"
#include "collector/store/label_limit.h"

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
        finder->service_name = database_text(rows, 2);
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

GPtrArray *embedded_series(Store *store, const StoreQuery *query, GError **error)
{
    g_autoptr(GHashTable) judged =
        g_hash_table_new_full(series_key_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) verdicts = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(Row));
    g_autoptr(GPtrArray) found = series_array_new();
    g_array_set_clear_func(candidates, clear_candidate);

    Finder finder = {
        scan_begin(store, query, (Detail){.rollups_until = INT64_MAX, .imports = true}),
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
