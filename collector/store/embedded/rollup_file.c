/* The roll-up of six hours or of a day is a file of its own, so that a long range opens few files
 * and loads few tables. It is made aside, and kept only if none of its hours changed meanwhile. */
#include "collector/memory/meter.h"
#include "collector/store/embedded/allowance.h"
#include "collector/store/embedded/fairness.h"
#include "collector/store/embedded/outlines.h"
#include "collector/store/embedded/rollup.h"
#include "collector/store/embedded/walk.h"

/* Fewer hours are read as quickly one by one. */
#define MIN_HOURS 4

/* A service's series are added up some at a time, which bounds memory, in a bounded number of
 * passes over its rows. */
#define MIN_SERIES_PER_PASS 128
#define MAX_PASSES 32

typedef struct {
    bool due;
    unsigned hours;
    uint64_t fingerprint; /* changes with any write to the hours, and with which there are */
} Readiness;

/* `all` is the catalog's list. */
static Readiness readiness(Embedded *store, const GArray *all, Level level, int64_t start)
{
    int64_t quiet_since = embedded_now(store) - FILE_ROLLUP_QUIET, end = start + level_span(level);
    Readiness state = {.due = end <= quiet_since && start >= embedded_horizon(store)};
    for (unsigned i = 0; i < all->len; i++) {
        const Listed *listed = &g_array_index(all, Listed, i);
        const Partition *partition = listed->partition;
        if (partition->start < start || partition->start >= end ||
            listed->facts.state != PARTITION_READY || partition->is_thinned)
            continue;
        state.due &= partition->level != level;
        if (partition_is_rollup(partition))
            continue;
        state.due &= !listed->facts.has_stale && listed->facts.written_at <= quiet_since;
        state.hours += holdings_total(partition->holdings).finest != 0;
        state.fingerprint += ((uint64_t)partition->tag << 32) +
                             ((uint64_t)partition->edition << 24) + listed->facts.writes;
    }
    state.due &= state.hours >= MIN_HOURS;
    return state;
}

typedef struct {
    RowHead head;
    GArray *samples;
    unsigned compacted; /* how many samples were left by the last compaction */
} Pending;

static void add_row(Walk *walk, const Row *row, Pending *pending)
{
    const GArray *samples = walk_samples(walk, row);
    row_head_add(&pending->head, row->count, row->active / NS_PER_MS, row->end);
    g_array_append_vals(pending->samples, samples->data, samples->len);
    if (pending->samples->len > 2 * pending->compacted) {
        samples_compact(pending->samples);
        pending->compacted = pending->samples->len;
    }
}

/* Adds up and writes `count` of the service's series, and returns its id in the file, or 0. */
static int64_t write_some(Writer *writer, Walk *walk, const GPtrArray *series,
                          const uint32_t *places, unsigned count)
{
    const Partition *file = writer_partition(writer);
    g_autoptr(GHashTable) by_place = g_hash_table_new(NULL, NULL);
    g_autofree Pending *pending = g_new0(Pending, count);
    for (unsigned i = 0; i < count; i++) {
        pending[i] = (Pending){{file->level, file->start}, samples_new()};
        g_hash_table_insert(by_place, GUINT_TO_POINTER(places[i]), &pending[i]);
    }

    walk_rewind(walk);
    for (const Row *row; (row = walk_next_row(walk));) {
        Pending *found = g_hash_table_lookup(by_place, GUINT_TO_POINTER(row->series));
        if (found)
            add_row(walk, row, found);
    }

    int64_t service = 0;
    for (unsigned i = 0; i < count; i++) {
        if (pending[i].head.count && walk_table(walk))
            service = writer_add(
                writer, series->pdata[places[i]], pending[i].head,
                (ForeignSamples){walk_table(walk), pending[i].samples, .comes_again = true});
        g_array_unref(pending[i].samples);
    }
    return service;
}

static bool write_service(Writer *writer, Walk *walk, const GPtrArray *series, GError **error)
{
    const GArray *places = walk_service_series(walk);
    unsigned per_pass = MAX(MIN_SERIES_PER_PASS, places->len / MAX_PASSES + 1);
    Database *db = writer_begin(writer, 0);
    int64_t service = 0;
    for (unsigned i = 0; i < places->len; i += per_pass) {
        int64_t id = write_some(writer, walk, series, &g_array_index(places, uint32_t, i),
                                MIN(per_pass, places->len - i));
        service = id ? id : service;
    }
    const Partition *file = writer_partition(writer);
    rollup_families(writer, db, service, file->level, file->start);
    bool written = writer_commit(writer, error);
    writer_forget_idle(writer, INT64_MAX, INT64_MAX);
    return written;
}

static bool is_stopping(void *store)
{
    return cancel_is_triggered(((Embedded *)store)->stopping);
}

/* A roll-up only saves time, so it takes no room that writes need. */
static Allowance allowance_of(Embedded *store)
{
    uint64_t room = fill_of(store->retention_size, FILL_ROLLUPS),
             used = catalog_bytes(store->catalog);
    return (Allowance){catalog_folder(store->catalog), store->stopping,
                       store->retention_size ? room - MIN(room, used) : UINT64_MAX};
}

/* Thinned files answer for themselves, beside any roll-up. */
static void leave_out_thinned(Scan *scan)
{
    for (unsigned i = scan->sources->len; i-- > 0;) {
        Partition *partition = g_array_index(scan->sources, Source, i).partition;
        if (partition->is_thinned) {
            partition_unref(partition);
            g_array_remove_index(scan->sources, i);
        }
    }
}

static int compare_services(const void *a, const void *b)
{
    char *const *left = *(char **const *)a, *const *right = *(char **const *)b;
    return strcmp(left[0], right[0]) ?: strcmp(left[1], right[1]);
}

/* Of GStrv, sorted: the namespace and name of each service that a source has. */
static GPtrArray *list_services(Scan *scan)
{
    GPtrArray *services = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < scan->sources->len; i++) {
        Source *source = &g_array_index(scan->sources, Source, i);
        Database *db = scan_open(scan, source);
        sqlite3_stmt *rows = database_query(db, "SELECT namespace, name FROM services", NULL);
        while (database_next(db, rows)) {
            char *names[] = {(char *)database_text(rows, 0), (char *)database_text(rows, 1), NULL};
            if (g_hash_table_add(listed, g_strjoinv(SERIES_SEPARATOR, names)))
                g_ptr_array_add(services, g_strdupv(names));
        }
        scan_close(scan, source);
    }
    g_ptr_array_sort(services, compare_services);
    return services;
}

static GPtrArray *list_series(Scan *scan, const char *namespace, const char *name)
{
    GPtrArray *all = series_array_new();
    g_autoptr(GHashTable) keys = g_hash_table_new(series_key_hash, g_str_equal);
    for (unsigned i = 0; i < scan->sources->len && scan_charge(scan, STORE_ROW_COST); i++) {
        Source *source = &g_array_index(scan->sources, Source, i);
        Database *db = scan_open(scan, source);
        sqlite3_stmt *rows =
            partition_query_series(db, partition_find_service(db, namespace, name));
        while (database_next(db, rows)) {
            if (g_hash_table_contains(keys, database_text(rows, 2)))
                continue;
            Series *series = series_from_key(database_text(rows, 2));
            if (!series) {
                database_damaged(db, "a series cannot be read");
                continue;
            }
            g_ptr_array_add(all, series);
            g_hash_table_add(keys, series->key);
        }
        scan_close(scan, source);
    }
    return all;
}

/* A day of a fleet's series and stacks would not fit in memory, so only one service's are held. */
static bool roll_up_service(Scan *scan, Writer *writer, const char *namespace, const char *name,
                            GError **error)
{
    g_autoptr(GPtrArray) series = list_series(scan, namespace, name);
    Walk *walk = walk_new(scan, series, false);
    bool written = !walk_next_service(walk) || write_service(writer, walk, series, error);
    walk_free(walk);
    table_cache_forget(scan->store->tables, namespace, name);
    return written;
}

static bool write_file(Embedded *store, Partition *file, GError **error)
{
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    StoreQuery query = {.from = file->start,
                        .to = partition_end(file),
                        .max_cost = UINT64_MAX,
                        .abandoned = is_stopping,
                        .abandoned_data = store,
                        .warnings = warnings};
    Scan scan = scan_begin(&store->base, &query, detail_by_step(0));
    leave_out_thinned(&scan);
    Allowance allowance = allowance_of(store);
    g_autoptr(Writer) writer = writer_open(file, PARTITION_UNFINISHED, USUAL_LOG_BYTES / 4);
    g_autoptr(GPtrArray) services = list_services(&scan);
    bool written = true;
    for (unsigned i = 0; written && !scan.error && i < services->len; i++) {
        char **names = services->pdata[i];
        written = roll_up_service(&scan, writer, names[0], names[1], error) &&
                  allowance_check(&allowance, file, error);
    }
    if (written && !scan.error)
        written = outlines_write(writer, store->base.limits.outlined_stacks, &allowance, error);
    meter_trim();
    return scan_end(&scan, written ? error : NULL) && written;
}

static bool build_file(Embedded *store, Level level, int64_t start, Readiness state, GError **error)
{
    g_autoptr(Partition) file =
        catalog_create(store->catalog, partition_first_edition(level, start, false), error);
    if (!file)
        return false;
    bool written = write_file(store, file, error);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(writers_lock(store->writers));
    g_autoptr(GArray) all = catalog_list(store->catalog);
    if (!written || readiness(store, all, level, start).fingerprint != state.fingerprint) {
        partition_move(file, PARTITION_UNFINISHED, PARTITION_DELETED, NULL);
        return written;
    }
    embedded_count(store, &store->counters.rollups_built, 1);
    return catalog_publish(store->catalog, file, error);
}

/* The newest first. Takes each that it builds off `*left`. */
static bool build_level(Embedded *store, Level level, unsigned *left, GError **error)
{
    bool all_built = true;
    int64_t span = level_span(level), last = embedded_now(store) / span * span;
    g_autoptr(GArray) all = catalog_list(store->catalog);
    for (unsigned i = all->len; i-- > 0 && *left && !is_stopping(store);) {
        int64_t start = g_array_index(all, Listed, i).partition->start / span * span;
        if (start >= last)
            continue;
        last = start;
        Readiness state = readiness(store, all, level, start);
        if (!state.due)
            continue;
        bool built = build_file(store, level, start, state, all_built ? error : NULL);
        all_built &= built;
        *left -= built;
    }
    return all_built;
}

/* A day comes after its parts, and so reads those instead of its hours. */
bool rollup_files(Embedded *store, unsigned most, GError **error)
{
    bool all_built = true;
    for (size_t i = 0; i < G_N_ELEMENTS(FILE_ROLLUP_LEVELS); i++)
        all_built &= build_level(store, FILE_ROLLUP_LEVELS[i], &most, all_built ? error : NULL);
    return all_built;
}
