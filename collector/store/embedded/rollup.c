#include "collector/store/embedded/rollup.h"

/* How long one transaction may keep windows waiting. */
#define TRANSACTION_US (50 * G_TIME_SPAN_MILLISECOND)
#define SHORT_TRANSACTION_US                                                                       \
    (2 * G_TIME_SPAN_MILLISECOND) /* if it may be a small push that waits */
#define FIRST_COMPACTION 65536

typedef struct {
    int64_t service;
    Level level;
    int64_t time;
} Slot;

/* A row to add to its group's. */
typedef struct {
    int64_t group, samples, count, active, end;
} Part;

static GArray *read_parts(const Writer *writer, Database *db, sqlite3_stmt *rows)
{
    GArray *parts = g_array_new(FALSE, FALSE, sizeof(Part));
    while (database_next(db, rows)) {
        Part part = {sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1),
                     sqlite3_column_int64(rows, 2), sqlite3_column_int64(rows, 3),
                     partition_read_end(writer_partition(writer), rows, 4)};
        g_array_append_val(parts, part);
    }
    return parts;
}

/* Writes a row for each group of at least `fewest` parts. The parts are sorted by group. */
static void add_up(Writer *writer, Database *db, Slot slot, const GArray *array, unsigned fewest)
{
    const Part *parts = (const Part *)array->data;
    g_autoptr(GArray) samples = samples_new();
    for (unsigned start = 0, end = 0; start < array->len; start = end) {
        while (end < array->len && parts[end].group == parts[start].group)
            end++;
        if (end - start < fewest)
            continue;

        RowHead head = {slot.level, slot.time};
        size_t compact_at = FIRST_COMPACTION;
        g_array_set_size(samples, 0);
        for (const Part *part = &parts[start]; part < &parts[end]; part++) {
            row_head_add(&head, part->count, part->active, part->end);
            partition_read_samples(db, part->samples, samples);
            if (samples->len > compact_at) {
                samples_compact(samples);
                compact_at = MAX(compact_at, 4 * (size_t)samples->len);
            }
        }
        writer_add_own(writer, slot.service, parts[start].group, head, samples);
    }
}

/* A family's row has the negative of its id as series, and the number of its series as count. */
void rollup_families(Writer *writer, Database *db, int64_t service, Level level, int64_t time)
{
    int64_t offset = partition_offset(writer_partition(writer), time);
    sqlite3_stmt *rows = database_query(
        db,
        "SELECT -family, samples, 1, 0 FROM profiles CROSS JOIN series ON series.id = series"
        " WHERE profiles.service = ? AND level = ? AND time = ? AND family ORDER BY 1",
        VALUES(NUMBER(service), NUMBER(level), NUMBER(offset)));
    g_autoptr(GArray) parts = read_parts(writer, db, rows);
    add_up(writer, db, (Slot){service, level, time}, parts, MIN_FAMILY_SERIES);
}

static void rebuild(Writer *writer, Database *db, Slot slot)
{
    int64_t from = partition_offset(writer_partition(writer), slot.time);
    int64_t to = from + level_span(slot.level) / NS_PER_SECOND;
    const Value place[] = {NUMBER(slot.service), NUMBER(slot.level), NUMBER(from), NUMBER(to)};
    writer_note_deleted(
        writer, slot.service,
        database_number(db,
                        "SELECT total(length(data) + " G_STRINGIFY(
                            BYTES_PER_ROW) ") FROM profiles"
                                           " JOIN samples ON id = profiles.samples WHERE service = "
                                           "? AND level = ? AND time = ?",
                        place));
    database_run(db,
                 "DELETE FROM samples WHERE id IN"
                 " (SELECT samples FROM profiles WHERE service = ? AND level = ? AND time = ?)",
                 place);
    database_run(db, "DELETE FROM profiles WHERE service = ? AND level = ? AND time = ?", place);
    database_run(db, "DELETE FROM stale WHERE service = ? AND level = ? AND time = ?", place);

    sqlite3_stmt *rows = database_query(
        db,
        "SELECT series, samples, count, active, end FROM profiles"
        " WHERE service = ?1 AND level = ?2 - 1 AND time >= ?3 AND time < ?4 AND series > 0"
        " UNION ALL SELECT series, samples, count, active, end FROM thinned"
        " WHERE service = ?1 AND level = ?2 - 1 AND time >= ?3 AND time < ?4 ORDER BY 1",
        place);
    g_autoptr(GArray) parts = read_parts(writer, db, rows);
    add_up(writer, db, slot, parts, 1);
    rollup_families(writer, db, slot.service, slot.level, slot.time);
}

/* Of Slot, the finest first, leaving out any that would be built from a stale one. */
static GArray *find_due(Database *db, const Partition *partition, int64_t now)
{
    GArray *due = g_array_new(FALSE, FALSE, sizeof(Slot));
    sqlite3_stmt *rows = database_query(
        db, "SELECT service, level, time, touched FROM stale ORDER BY 1, 2, 3", NULL);
    int64_t service = 0;
    uint64_t waiting = 0; /* a bit for each minute at which the service has one that is not due */
    while (database_next(db, rows)) {
        Slot slot = {sqlite3_column_int64(rows, 0)};
        if (!partition_read_slot(partition, db, rows, 1, &slot.level, &slot.time))
            break;
        waiting = slot.service == service ? waiting : 0;
        service = slot.service;

        int64_t span = level_span(slot.level), touched = sqlite3_column_int64(rows, 3);
        uint64_t first = UINT64_C(1) << ((slot.time - partition->start) / NS_PER_MINUTE);
        uint64_t minutes = ((UINT64_C(1) << (span / NS_PER_MINUTE)) - 1) * first;
        bool quiet = touched <= now - ROLLUP_QUIET || touched > now; /* the clock may go back */
        if (slot.time + span <= now - ROLLUP_QUIET && quiet && !(waiting & minutes))
            g_array_append_val(due, slot);
        else
            waiting |= first;
    }
    return due;
}

static bool is_time_up(Writers *writers, gint64 began)
{
    bool is_in_the_way = writers_expect_small_writes(writers) && writers_in_line(writers);
    return g_get_monotonic_time() - began >=
           (is_in_the_way ? SHORT_TRANSACTION_US : TRANSACTION_US);
}

/* One transaction. `more` says whether any that are due remain. */
static bool build_some(Embedded *store, Partition *partition, bool all, bool *more, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(writers_lock(store->writers));
    int64_t now = embedded_now(store);
    Writer *writer = writers_get(store->writers, partition, error);
    if (!writer)
        return false;
    Database *db = writer_begin(writer, now);
    g_autoptr(GArray) due = find_due(db, partition, all ? INT64_MAX : now);

    gint64 began = g_get_monotonic_time();
    unsigned built = 0;
    while (built < due->len && (!built || !is_time_up(store->writers, began)))
        rebuild(writer, db, g_array_index(due, Slot, built++));
    bool has_stale = database_number(db, "SELECT 1 FROM stale", NULL);
    if (!writers_commit(store->writers, writer, error))
        return false;

    catalog_lock_facts(store->catalog, partition)->has_stale = has_stale;
    catalog_unlock(store->catalog);
    embedded_count(store, &store->counters.rollups_built, built);
    *more = built < due->len;
    return true;
}

bool rollup_hour(Embedded *store, Partition *partition, bool all, GError **error)
{
    bool more = true;
    /* The pause lets a waiting commit take the lock. */
    while (more && cancel_sleep(store->stopping, 1))
        if (!build_some(store, partition, all, &more, error))
            return false;
    return true;
}
