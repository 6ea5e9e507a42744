#include "collector/store/embedded/scan.h"

#include <xxhash.h>

#include "collector/store/embedded/extents.h"
#include "lib/base/reserve.h"

/* The hours most likely to change while they are read. */
#define PINNED_SOURCES 3
#define COST_BETWEEN_CHECKS 200000
#define SKIPPED_ROW_COST 20 /* of STORE_ROW_COST, for a row that is only looked at */

static Steps steps_of(const Scan *scan)
{
    return (Steps){scan->query->from, MIN(scan->query->to, scan->detail.rollups_until),
                   scan->detail.step};
}

static bool overlaps(const StoreQuery *query, int64_t from, int64_t to)
{
    return from < query->to && query->from < to;
}

static void narrow_to_ids(const Scan *scan, Source *source)
{
    int64_t from = INT64_MAX, to = 0;
    bool imports = false;
    for (unsigned i = 0; i < scan->query->ids->len; i++) {
        ProfileId id;
        if (!profile_id_parse(scan->query->ids->pdata[i], &id) || id.tag != source->partition->tag)
            continue;
        int64_t time = source->partition->start + id.window * WINDOW_NS;
        imports |= id.window == IMPORT_WINDOW;
        from = id.window == IMPORT_WINDOW ? from : MIN(from, time);
        to = id.window == IMPORT_WINDOW ? to : MAX(to, time + WINDOW_NS);
    }
    source->from = MAX(source->from, from);
    source->to = MIN(source->to, to);
    source->profiles &= source->from < source->to;
    source->imports &= imports;
}

static void warn_of_set_aside(const Scan *scan, const Partition *partition)
{
    g_autofree char *start = time_format(partition->start);
    g_autofree char *name = g_path_get_basename(partition->stem);
    store_warn(scan->query,
               "the %s from %s is missing or incomplete: its file was corrupt, and is set aside "
               "as %s.corrupt",
               partition->level == LEVEL_HOUR  ? "hour"
               : partition->level == LEVEL_DAY ? "day"
                                               : "quarter of a day",
               start, name);
}

static void choose_sources(Scan *scan)
{
    const StoreQuery *query = scan->query;
    g_autoptr(GArray) all = catalog_list(scan->store->catalog);
    int64_t reach = scan->detail.reach, answered_until = 0; /* by a roll-up's file */
    for (unsigned i = 0; i < all->len; i++) {
        Partition *partition = g_array_index(all, Listed, i).partition;
        const PartitionFacts *facts = &g_array_index(all, Listed, i).facts;
        Source source = {
            .partition = partition,
            .profiles = overlaps(query, partition->start, partition_end(partition) + reach) &&
                        (partition->is_thinned || partition->start >= answered_until),
            .imports = scan->detail.imports && facts->imports_from < query->to &&
                       query->from - reach < facts->imports_to,
            .from = query->from - reach,
            .to = query->to,
        };
        if (partition_is_rollup(partition)) {
            source.profiles &=
                !query->ids && facts->state == PARTITION_READY &&
                steps_hold(steps_of(scan), partition->start, level_span(partition->level));
            answered_until = source.profiles ? partition_end(partition) : answered_until;
        } else if (facts->state == PARTITION_SET_ASIDE &&
                   (source.imports || overlaps(query, partition->start,
                                               partition_end(partition) + STORE_MAX_COVER))) {
            warn_of_set_aside(scan, partition);
        }
        if (query->ids && (source.profiles || source.imports))
            narrow_to_ids(scan, &source);
        if (facts->state == PARTITION_READY && (source.profiles || source.imports) &&
            holdings_may_match(partition->holdings, query->selector)) {
            partition_ref(partition);
            g_array_append_val(scan->sources, source);
        }
    }
    for (unsigned i = 0; i < scan->sources->len; i++)
        g_array_index(scan->sources, Source, i).pinned = scan->sources->len - i <= PINNED_SOURCES;
}

static void warn_of_retention(const Scan *scan)
{
    int64_t horizon = embedded_horizon(scan->store);
    if (scan->query->ids)
        return;
    g_autofree char *age = duration_format(scan->store->retention);
    g_autofree char *size =
        scan->store->retention_size
            ? g_format_size_full(scan->store->retention_size, G_FORMAT_SIZE_IEC_UNITS)
            : g_strdup("an earlier size limit");
    horizons_warn(scan->store->horizons, scan->query, horizon, size);
    if (scan->query->from < horizon)
        store_warn_of_retention(scan->query, horizon,
                                horizon <= horizons_of_all(scan->store->horizons) ? size : age);
}

Scan scan_begin(Store *store, const StoreQuery *query, Detail detail)
{
    Scan scan = {(Embedded *)store, query, detail, g_array_new(FALSE, FALSE, sizeof(Source))};
    if (query->ids) {
        scan.ids = g_hash_table_new(g_str_hash, g_str_equal);
        for (unsigned i = 0; i < query->ids->len; i++)
            g_hash_table_add(scan.ids, query->ids->pdata[i]);
    }
    warn_of_retention(&scan);
    choose_sources(&scan);
    return scan;
}

bool scan_end(Scan *scan, GError **error)
{
    for (unsigned i = 0; i < scan->sources->len; i++) {
        Source *source = &g_array_index(scan->sources, Source, i);
        source->pinned = false;
        scan_close(scan, source);
        partition_unref(source->partition);
    }
    g_array_unref(scan->sources);
    g_clear_pointer(&scan->ids, g_hash_table_unref);
    embedded_count(scan->store, &scan->store->counters.rows_read, scan->rows);
    embedded_count(scan->store, &scan->store->counters.samples_read, scan->samples);

    if (!scan->error && scan->query->selector)
        selector_check(scan->query->selector, &scan->error);
    if (!scan->error)
        return true;
    g_propagate_error(error, g_steal_pointer(&scan->error));
    return false;
}

uint64_t row_key(const Row *row)
{
    const int64_t numbers[] = {row->id.tag, row->samples, row->from,
                               row->to,     row->count,   row->series};
    return XXH3_64bits(numbers, sizeof numbers);
}

Span scan_next_part(const Scan *scan, const Row *row, int64_t step, int64_t time)
{
    const StoreQuery *query = scan->query;
    Span part = span_within(row->thinned, (Span){MAX(time, query->from), query->to});
    if (step)
        part.to = MIN(part.to, part.from + step - (part.from - query->from) % step);
    return part;
}

bool scan_charge(Scan *scan, uint64_t cost)
{
    const StoreQuery *query = scan->query;
    scan->cost += cost;
    if (scan->error)
        return false;
    if (scan->cost > query->max_cost)
        return store_refuse_cost(query, &scan->error);
    if (scan->cost < scan->next_check)
        return true;
    scan->next_check = scan->cost + COST_BETWEEN_CHECKS;
    if (!memory_reserve(0, &scan->error))
        return false;
    return !query->abandoned || !query->abandoned(query->abandoned_data) ||
           fail_with(&scan->error, KILN_ERROR_CANCELLED, "the query was abandoned");
}

bool scan_check_table(Scan *scan, size_t bytes)
{
    return !scan->error && memory_reserve(0, &scan->error) &&
           store_check_tables(&scan->store->base.limits, bytes, &scan->error);
}

Database *scan_open(Scan *scan, Source *source)
{
    if (!source->db)
        source->db = catalog_read(scan->store->catalog, source->partition);
    return source->db;
}

void scan_close(Scan *scan, Source *source)
{
    if (source->db && (!source->pinned || database_failed(source->db)))
        catalog_end_read(scan->store->catalog, source->partition, g_steal_pointer(&source->db),
                         scan->error ? NULL : &scan->error);
}

static bool is_wanted(const Scan *scan, ProfileId id)
{
    if (!scan->ids)
        return true;
    char text[STORE_ID_SIZE];
    profile_id_format(id, text);
    return g_hash_table_contains(scan->ids, text);
}

/* A family's row, and the chosen rows of the same time that it holds the samples of. */
typedef struct {
    int64_t id, samples, size;
    GArray *members; /* of unsigned: places among the rows */
} Family;

static void clear_family(void *family)
{
    g_array_unref(((Family *)family)->members);
}

static void join_family(GArray *families, int64_t id, unsigned row)
{
    for (unsigned i = 0; i < families->len; i++)
        if (g_array_index(families, Family, i).id == id)
            g_array_append_val(g_array_index(families, Family, i).members, row);
}

/* Lets each family's row stand in for its members, if all of them were chosen. */
static void settle_families(GArray *families, GArray *rows)
{
    for (unsigned i = 0; i < families->len; i++) {
        const Family *family = &g_array_index(families, Family, i);
        if (!family->members->len || family->members->len != family->size)
            continue;
        Row *member = NULL;
        for (unsigned j = 0; j < family->members->len; j++) {
            member = &g_array_index(rows, Row, g_array_index(family->members, unsigned, j));
            member->samples = 0;
        }
        Row whole = {member->series,       member->from,     member->to, .samples = family->samples,
                     .family = family->id, .is_family = true};
        g_array_append_val(rows, whole);
    }
    g_array_set_size(families, 0);
}

/* The present row of `profiles` or of `thinned`. */
static Row row_at(const Partition *partition, sqlite3_stmt *found, Level level,
                  const Member *member)
{
    int64_t time = sqlite3_column_int64(found, COLUMN_TIME);
    Row row = {
        .series = member->series,
        .from = partition->start + time * NS_PER_SECOND,
        .end = partition_read_end(partition, found, COLUMN_END),
        .count = sqlite3_column_int64(found, COLUMN_COUNT),
        .active = (int64_t)((uint64_t)sqlite3_column_int64(found, COLUMN_ACTIVE) * NS_PER_MS),
        .exact_total = sqlite3_column_int64(found, COLUMN_TOTAL),
        .total = sqlite3_column_double(found, COLUMN_TOTAL),
        .samples = sqlite3_column_int64(found, COLUMN_SAMPLES),
        .family = member->family,
    };
    row.to = row.from + level_span(level);
    row.id = (ProfileId){partition->tag, time / WINDOW_SECONDS, row.samples};
    return row;
}

static void read_piece(Scan *scan, const Source *source, int64_t service, Piece piece,
                       GHashTable *members, GArray *rows)
{
    const Partition *partition = source->partition;
    int64_t first = partition_offset(partition, piece.from),
            end = partition_offset(partition, piece.to);
    sqlite3_stmt *found = database_query(
        source->db,
        "SELECT * FROM profiles"
        " WHERE service = ? AND level = ? AND time >= ? AND time < ? ORDER BY time, series",
        VALUES(NUMBER(service), NUMBER(piece.level), NUMBER(first), NUMBER(end)));
    g_autoptr(GArray) families = g_array_new(FALSE, FALSE, sizeof(Family));
    g_array_set_clear_func(families, clear_family);

    for (int64_t time = first;
         database_next(source->db, found) && scan_charge(scan, SKIPPED_ROW_COST);) {
        if (sqlite3_column_int64(found, COLUMN_TIME) != time)
            settle_families(families, rows);
        time = sqlite3_column_int64(found, COLUMN_TIME);
        int64_t series = sqlite3_column_int64(found, COLUMN_SERIES);
        const Member *member = g_hash_table_lookup(members, GSIZE_TO_POINTER(series));
        if (time < first || time >= end) {
            database_damaged(source->db, "profiles are out of order");
        } else if (series < 0) {
            Family family = {-(uint64_t)series, sqlite3_column_int64(found, COLUMN_SAMPLES),
                             sqlite3_column_int64(found, COLUMN_COUNT),
                             g_array_new(FALSE, FALSE, sizeof(unsigned))};
            g_array_append_val(families, family);
        } else if (member) {
            Row row = row_at(partition, found, piece.level, member);
            if (!is_wanted(scan, row.id))
                continue;
            join_family(families, member->family, rows->len);
            g_array_append_val(rows, row);
        }
    }
    settle_families(families, rows);
}

/* The thinned rows of the piece's level that start in it. */
static void read_thinned(Scan *scan, const Source *source, int64_t service, Piece piece,
                         GHashTable *members, GArray *rows)
{
    const Partition *partition = source->partition;
    sqlite3_stmt *found = database_query(
        source->db,
        "SELECT * FROM thinned WHERE service = ? AND level = ? AND time >= ? AND time < ?",
        VALUES(NUMBER(service), NUMBER(piece.level),
               NUMBER(partition_offset(partition, piece.from)),
               NUMBER(partition_offset(partition, piece.to))));
    Span wanted = {scan->query->from - scan->detail.reach, scan->query->to};
    while (database_next(source->db, found) && scan_charge(scan, SKIPPED_ROW_COST)) {
        const Member *member = g_hash_table_lookup(
            members, GSIZE_TO_POINTER(sqlite3_column_int64(found, COLUMN_SERIES)));
        if (!member)
            continue;
        Row row = row_at(partition, found, piece.level, member);
        row.thinned = extent_of_thinned(partition, found);
        if (span_length(span_within(row.thinned, wanted)) && is_wanted(scan, row.id))
            g_array_append_val(rows, row);
    }
}

/* A coarser roll-up includes the thinned rows beneath it. Elsewhere they answer for themselves. */
static void read_thinned_in_hour(Scan *scan, const Source *source, int64_t service,
                                 const Piece *pieces, unsigned count, GHashTable *members,
                                 GArray *rows)
{
    int64_t coarsest = holdings_total(source->partition->holdings).thinned;
    for (Level level = LEVEL_MINUTE; level <= LEVEL_HOUR && level_span(level) <= coarsest;
         level++) {
        int64_t read_until = 0;
        for (const Piece *piece = pieces; piece < pieces + count; piece++) {
            if (piece->level > level)
                continue;
            int64_t from = piece->from - piece->from % level_span(level);
            read_thinned(scan, source, service, (Piece){level, MAX(from, read_until), piece->to},
                         members, rows);
            read_until = piece->to;
        }
    }
}

static StaleSet read_stale(const Source *source, int64_t service)
{
    StaleSet stale = {0};
    sqlite3_stmt *rows = database_query(
        source->db, "SELECT level, time FROM stale WHERE service = ?", VALUES(NUMBER(service)));
    Level level;
    int64_t time;
    while (database_next(source->db, rows) &&
           partition_read_slot(source->partition, source->db, rows, 0, &level, &time))
        stale_set_add(&stale, level, time);
    return stale;
}

static void read_profiles(Scan *scan, const Source *source, int64_t service, GHashTable *members,
                          GArray *rows)
{
    const Partition *partition = source->partition;
    Piece pieces[WINDOWS_PER_HOUR] = {
        {partition->level, partition->start, partition_end(partition)}};
    unsigned count = 1;
    if (partition->is_thinned) {
        read_thinned(scan, source, service, pieces[0], members, rows);
        return;
    }
    if (partition->level == LEVEL_HOUR) {
        StaleSet stale = read_stale(source, service);
        count = plan_hour(partition->start, (Span){source->from, source->to},
                          scan->ids ? (Steps){0} : steps_of(scan), &stale, pieces);
    }
    for (unsigned i = 0; i < count; i++)
        read_piece(scan, source, service, pieces[i], members, rows);
    read_thinned_in_hour(scan, source, service, pieces, count, members, rows);
}

static void read_imports(Scan *scan, const Source *source, int64_t service, GHashTable *members,
                         GArray *rows)
{
    const StoreQuery *query = scan->query;
    sqlite3_stmt *found = database_query(
        source->db,
        "SELECT series, start, end, active, total, samples, file"
        " FROM imports WHERE service = ? AND start < ? AND max(start + 1, end) > ?",
        VALUES(NUMBER(service), NUMBER(query->to), NUMBER(query->from - scan->detail.reach)));
    while (database_next(source->db, found) && scan_charge(scan, SKIPPED_ROW_COST)) {
        const Member *member =
            g_hash_table_lookup(members, GSIZE_TO_POINTER(sqlite3_column_int64(found, 0)));
        Row row = {
            .series = member ? member->series : 0,
            .from = sqlite3_column_int64(found, 1),
            .to = sqlite3_column_int64(found, 2),
            .end = sqlite3_column_int64(found, 2),
            .count = 1,
            .is_import = true,
            .active = sqlite3_column_int64(found, 3),
            .exact_total = sqlite3_column_int64(found, 4),
            .total = sqlite3_column_double(found, 4),
            .samples = sqlite3_column_int64(found, 5),
            .id = {source->partition->tag, IMPORT_WINDOW, sqlite3_column_int64(found, 6)},
        };
        if (row.from < 0 || row.from >= query->to)
            database_damaged(source->db, "imports are out of order");
        else if (member && is_wanted(scan, row.id))
            g_array_append_val(rows, row);
    }
}

void scan_rows(Scan *scan, const Source *source, int64_t service, GHashTable *members, GArray *rows)
{
    unsigned before = rows->len;
    if (source->profiles)
        read_profiles(scan, source, service, members, rows);
    if (source->imports)
        read_imports(scan, source, service, members, rows);
    scan->rows += rows->len - before;
    scan_charge(scan, (uint64_t)(rows->len - before) * (STORE_ROW_COST - SKIPPED_ROW_COST));
}
