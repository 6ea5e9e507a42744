#include "collector/store/embedded/walk.h"

#include "collector/store/embedded/outlines.h"
#include "collector/store/label_limit.h"

#define TABLE_WAIT_MS 20
#define COST_PER_LOADED_BYTE 1

typedef struct {
    const char *namespace, *name;
    GArray *places;     /* of its series among the query's */
    GHashTable *by_key; /* to place + 1 */
} Service;

struct Walk {
    Scan *scan;
    const GPtrArray *series;
    bool use_families;
    Outline *outline; /* or NULL */
    bool *filtered;   /* for each series */
    GPtrArray *services;
    unsigned next_service;

    /* For the present service. */
    const Service *service;
    ServiceTable *table;
    GHashTable *verdicts; /* (series, label set) to whether it passes, + 1 */
    unsigned next_source;

    /* For its present partition. */
    Source *source;
    int64_t service_id;
    const TailMap *map;
    RowAdder *adder;
    GArray *rows;
    unsigned next_row;

    GArray *samples;
};

static void free_service(void *data)
{
    Service *service = data;
    g_array_unref(service->places);
    g_hash_table_unref(service->by_key);
    g_free(service);
}

static void group_by_service(Walk *walk)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t i = 0; i < walk->series->len; i++) {
        const Series *series = walk->series->pdata[i];
        const char *namespace = labels_get(series->labels, "namespace");
        const char *name = labels_get(series->labels, "service");
        g_autofree char *both = series_service_key(series);
        Service *service = g_hash_table_lookup(by_name, both);
        if (!service) {
            service = g_new(Service, 1);
            *service = (Service){namespace, name, g_array_new(FALSE, FALSE, sizeof i),
                                 g_hash_table_new(series_key_hash, g_str_equal)};
            g_hash_table_insert(by_name, g_steal_pointer(&both), service);
            g_ptr_array_add(walk->services, service);
        }
        g_array_append_val(service->places, i);
        g_hash_table_insert(service->by_key, series->key, GUINT_TO_POINTER(i + 1));
    }
}

Walk *walk_new(Scan *scan, const GPtrArray *series, bool use_families)
{
    Walk *walk = g_new(Walk, 1);
    *walk = (Walk){
        .scan = scan,
        .series = series,
        .use_families = use_families,
        .filtered = g_new(bool, series->len),
        .services = g_ptr_array_new_with_free_func(free_service),
        .verdicts = g_hash_table_new(NULL, NULL),
        .rows = g_array_new(FALSE, FALSE, sizeof(Row)),
        .samples = samples_new(),
    };
    for (unsigned i = 0; i < series->len; i++)
        walk->filtered[i] = series_is_filtered(series->pdata[i], scan->query->selector);
    group_by_service(walk);
    return walk;
}

void walk_use_outlines(Walk *walk, Outline *sum)
{
    walk->outline = sum;
}

static void leave_source(Walk *walk)
{
    if (walk->source)
        scan_close(walk->scan, g_steal_pointer(&walk->source));
    g_clear_pointer(&walk->adder, row_adder_finish);
    walk->map = NULL;
    walk->next_row = 0;
    g_array_set_size(walk->rows, 0);
}

void walk_rewind(Walk *walk)
{
    leave_source(walk);
    walk->next_source = 0;
}

static void leave_service(Walk *walk)
{
    walk_rewind(walk);
    if (walk->table)
        table_cache_give_back(walk->scan->store->tables, g_steal_pointer(&walk->table));
    g_hash_table_remove_all(walk->verdicts);
}

void walk_free(Walk *walk)
{
    leave_service(walk);
    g_free(walk->filtered);
    g_ptr_array_unref(walk->services);
    g_hash_table_unref(walk->verdicts);
    g_array_unref(walk->rows);
    g_array_unref(walk->samples);
    g_free(walk);
}

bool walk_next_service(Walk *walk)
{
    leave_service(walk);
    if (walk->scan->error || walk->next_service == walk->services->len)
        return false;
    walk->service = walk->services->pdata[walk->next_service++];
    return true;
}

const GArray *walk_service_series(const Walk *walk)
{
    return walk->service->places;
}

/* The chosen series that the present partition has, by their ids there. */
static GHashTable *find_members(Walk *walk)
{
    GHashTable *members = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Database *db = walk->source->db;
    sqlite3_stmt *rows = partition_query_series(db, walk->service_id);
    while (database_next(db, rows) && scan_charge(walk->scan, STORE_ROW_COST)) {
        uint32_t place =
            GPOINTER_TO_UINT(g_hash_table_lookup(walk->service->by_key, database_text(rows, 2)));
        if (!place--)
            continue;
        bool whole = walk->use_families && !walk->filtered[place];
        Member member = {place, whole ? sqlite3_column_int64(rows, 1) : 0};
        g_hash_table_insert(members, GSIZE_TO_POINTER(sqlite3_column_int64(rows, 0)),
                            g_memdup2(&member, sizeof member));
    }
    return members;
}

/* If all of its rows were chosen. */
static void let_outline_stand_in(Walk *walk, StoredOutline stored)
{
    Row *rows = (Row *)walk->rows->data, *end = rows + walk->rows->len;
    int64_t chosen = 0;
    for (const Row *row = rows; row < end; row++)
        chosen += row->family == stored.family && !row->is_family;
    if (!chosen || chosen != stored.rows)
        return;
    for (Row *row = rows; row < end; row++)
        row->samples = row->family == stored.family ? 0 : row->samples;
    uint32_t stacks = outlines_read(walk->source->db, stored.id, walk->outline, &walk->scan->error);
    walk->scan->samples += stacks;
    scan_charge(walk->scan, stacks);
}

static void add_outlines(Walk *walk)
{
    const Partition *partition = walk->source->partition;
    const StoreQuery *query = walk->scan->query;
    if (partition->level == LEVEL_HOUR || partition->start < query->from ||
        query->to < partition_end(partition))
        return;
    g_autoptr(GArray) all = outlines_list(walk->source->db, walk->service_id);
    for (unsigned i = 0; i < all->len && !walk->scan->error; i++)
        let_outline_stand_in(walk, g_array_index(all, StoredOutline, i));
}

static void enter_source(Walk *walk, Source *source)
{
    if (!holdings_find(source->partition->holdings, walk->service->namespace, NULL))
        return;
    walk->source = source;
    Database *db = scan_open(walk->scan, source);
    walk->service_id = partition_find_service(db, walk->service->namespace, walk->service->name);
    g_autoptr(GHashTable) members = find_members(walk);
    if (scan_charge(walk->scan, STORE_ROW_COST) && g_hash_table_size(members))
        scan_rows(walk->scan, source, walk->service_id, members, walk->rows);
    if (walk->outline && walk->rows->len)
        add_outlines(walk);
}

const Row *walk_next_row(Walk *walk)
{
    Scan *scan = walk->scan;
    while (scan->error || walk->next_row == walk->rows->len || database_failed(walk->source->db)) {
        leave_source(walk);
        if (scan->error || walk->next_source == scan->sources->len)
            return NULL;
        enter_source(walk, &g_array_index(scan->sources, Source, walk->next_source++));
    }
    return &g_array_index(walk->rows, Row, walk->next_row++);
}

bool walk_filters(const Walk *walk, uint32_t series)
{
    return walk->filtered[series];
}

bool walk_has_sample_label(Walk *walk, const char *name)
{
    return database_number(walk->source->db,
                           "SELECT 1 FROM sample_labels WHERE service = ? AND name = ?",
                           VALUES(NUMBER(walk->service_id), TEXT(name)));
}

/* A roll-up keeps all that its hours had, and does not know whether one of them was full. */
static void warn_of_label_sets(const Walk *walk)
{
    uint32_t count = tail_map_count_label_sets(walk->map);
    if (count < MAX_LABEL_SETS)
        return;
    const StackTable *table = service_table_stacks(walk->table);
    IdMap sets = tail_map_label_sets(walk->map);
    StringId warned = 0;
    for (uint32_t i = 1; i < sets.count; i++) {
        LabelNode label = stack_table_label_sets(table)[sets.ids[i]];
        if (label.name != warned &&
            g_str_equal(stack_table_string(table, label.value), DROPPED_VALUE))
            label_limit_warn(walk->scan->query, walk->service->name,
                             stack_table_string(table, warned = label.name));
    }
    if (warned && (count < MOST_LABEL_SETS || walk->source->partition->level != LEVEL_HOUR))
        return;
    if (walk->source->partition->level != LEVEL_HOUR)
        store_warn(walk->scan->query,
                   "service \"%s\" had more than %d sets of sample labels; if it did so within one "
                   "hour, some samples have none",
                   walk->service->name, MAX_LABEL_SETS);
    else
        store_warn_of_label_sets(walk->scan->query, walk->service->name);
}

static bool load_table(Walk *walk)
{
    Scan *scan = walk->scan;
    const Service *service = walk->service;
    while (!walk->table) {
        walk->table =
            table_cache_take(scan->store->tables, service->namespace, service->name, TABLE_WAIT_MS);
        scan->next_check = 0;
        if (!scan_charge(scan, 0))
            return false;
    }

    size_t before = service_table_bytes(walk->table);
    walk->map = service_table_load(walk->table, walk->source->partition, walk->source->db,
                                   walk->service_id, &scan->error);
    if (!walk->map)
        return false;
    size_t bytes = service_table_bytes(walk->table);
    if (!scan_check_table(scan, bytes))
        return false;
    if (tail_map_label_sets(walk->map).count >= MAX_LABEL_SETS)
        warn_of_label_sets(walk);
    return scan_charge(scan, (bytes - before) * COST_PER_LOADED_BYTE);
}

static bool passes(Walk *walk, uint32_t place, LabelSetId set)
{
    void *key = GSIZE_TO_POINTER((uint64_t)set * walk->series->len + place);
    unsigned verdict = GPOINTER_TO_UINT(g_hash_table_lookup(walk->verdicts, key));
    if (!verdict) {
        const Series *series = walk->series->pdata[place];
        verdict = 1 + selector_matches_sample(walk->scan->query->selector, series->labels,
                                              walk_table(walk), set);
        g_hash_table_insert(walk->verdicts, key, GUINT_TO_POINTER(verdict));
        scan_charge(walk->scan, STORE_ROW_COST);
    }
    return verdict - 1;
}

/* Translates the samples in place, and returns how many pass. They come grouped by their labels. */
static unsigned translate(Walk *walk, uint32_t place)
{
    IdMap stacks = tail_map_stacks(walk->map), sets = tail_map_label_sets(walk->map);
    Sample *samples = (Sample *)walk->samples->data;
    unsigned count = walk->samples->len, kept = 0;
    for (unsigned i = 0; i < count;) {
        LabelSetId stored = samples[i].labels;
        LabelSetId set = stored < sets.count ? sets.ids[stored] : NO_LABELS;
        bool keep = !walk->filtered[place] || passes(walk, place, set);
        for (; i < count && samples[i].labels == stored; i++) {
            if (samples[i].stack >= stacks.count || stored >= sets.count) {
                database_damaged(walk->source->db, "a profile has a stack that its table lacks");
                return 0;
            }
            samples[kept] = (Sample){stacks.ids[samples[i].stack], set, samples[i].value};
            kept += keep;
        }
    }
    return kept;
}

const GArray *walk_samples(Walk *walk, const Row *row)
{
    g_array_set_size(walk->samples, 0);
    if (!row->samples || (!walk->map && !load_table(walk)))
        return walk->samples;

    partition_read_samples(walk->source->db, row->samples, walk->samples);
    walk->scan->samples += walk->samples->len;
    scan_charge(walk->scan, walk->samples->len);
    return g_array_set_size(walk->samples, translate(walk, row->series));
}

void walk_add_up(Walk *walk, const Row *row, Tally *tally)
{
    if (!row->samples || (!walk->map && !load_table(walk)))
        return;
    if (!walk->adder &&
        (walk->scan->error || !tally_reserve(tally, walk_table(walk), &walk->scan->error)))
        return;
    if (!walk->adder)
        walk->adder = row_adder_new(walk->map, tally_dense_sums(tally, walk_table(walk)));
    uint64_t count = partition_add_up_samples(walk->source->db, row->samples, walk->adder);
    walk->scan->samples += count;
    scan_charge(walk->scan, count);
}

StackTable *walk_table(const Walk *walk)
{
    return walk->table ? service_table_stacks(walk->table) : NULL;
}
