#include "collector/store/embedded/growing_table.h"

#include "collector/memory/budget.h"
#include "collector/store/embedded/holdings.h"
#include "collector/store/label_limit.h"
#include "lib/profile/table_tail.h"

/* Agents move from one shared table to the next over an hour, so a few are in use at once. */
#define KEPT_MAPS 3

/* Other writes wait while a table is read back, so it may take only this part of the share. */
#define READ_BACK_IN_SHARE 16
#define USUAL_STRING_BYTES 64

typedef struct {
    StackTable *from;
    StackMap *map;
    int64_t used_at;
} SourceMap;

struct GrowingTable {
    Database *db;
    TailCodec *codec;
    int64_t service;

    TableSize earlier; /* of the file's entries that come before `latest` */
    size_t earlier_bytes;
    StackTable *latest;
    TableSize stored; /* how much of `latest` is in the file */
    size_t stored_bytes;
    SourceMap maps[KEPT_MAPS]; /* the last used first */

    bool limits_labels;
    LabelLimit label_limit;
    uint32_t sets_read_back;
    uint32_t label_values; /* distinct ones, in the file */
};

void passing_map_clear(PassingMap *passing)
{
    g_clear_pointer(&passing->map, stack_map_free);
    *passing = (PassingMap){0};
}

bool growing_table_forget_maps(GrowingTable *table, int64_t before)
{
    for (SourceMap *kept = table->maps; kept < table->maps + KEPT_MAPS; kept++)
        if (kept->map && kept->used_at < before) {
            stack_map_free(kept->map);
            *kept = (SourceMap){0};
        }
    return table->maps[0].map;
}

static void let_go(GrowingTable *table)
{
    growing_table_forget_maps(table, INT64_MAX);
    label_limit_clear(&table->label_limit);
    stack_table_unref(table->latest);
}

void growing_table_free(GrowingTable *table)
{
    let_go(table);
    g_free(table);
}

static void mark_stored(GrowingTable *table)
{
    table->stored = stack_table_size(table->latest);
    table->stored_bytes = stack_table_copy_bytes(table->latest);
}

/* Takes up the limit on labels where the file left it. */
static void go_on_from_file(GrowingTable *table)
{
    mark_stored(table);
    table->sets_read_back = table->stored.label_sets - 1;
    table->label_values = 0;
    table->label_limit = (LabelLimit){0};
    sqlite3_stmt *rows =
        database_query(table->db,
                       "SELECT name, count(*), max(value = '" DROPPED_VALUE "') FROM sample_labels"
                       " WHERE service = ? GROUP BY name",
                       VALUES(NUMBER(table->service)));
    while (database_next(table->db, rows)) {
        table->label_values += sqlite3_column_int64(rows, 1);
        if (sqlite3_column_int64(rows, 2))
            label_limit_drop(&table->label_limit,
                             stack_table_add_string(table->latest, database_text(rows, 0)));
    }
    table->label_limit.judge_at = table->label_values + JUDGED_SETS;
}

static void start_after(GrowingTable *table, TableSize earlier, size_t bytes)
{
    let_go(table);
    table->earlier = earlier;
    table->earlier_bytes = bytes;
    table->latest = stack_table_new();
    go_on_from_file(table);
}

void growing_table_start_afresh(GrowingTable *table)
{
    start_after(table, table_size_after(table->earlier, table->stored),
                growing_table_whole_bytes(table));
}

static const GByteArray *tail_at(GrowingTable *table, sqlite3_stmt *rows)
{
    const void *bytes = sqlite3_column_blob(rows, 0);
    return tail_decompress(table->codec, bytes, sqlite3_column_bytes(rows, 0));
}

/* False if there are too many entries. */
static bool read_back(GrowingTable *table)
{
    size_t most = memory_share(SHARE_WRITER_TABLES) / READ_BACK_IN_SHARE;
    sqlite3_stmt *rows =
        database_query(table->db, "SELECT data FROM tails WHERE service = ? ORDER BY id",
                       VALUES(NUMBER(table->service)));
    while (database_next(table->db, rows)) {
        if (stack_table_bytes(table->latest) > most) {
            sqlite3_reset(rows);
            return false;
        }
        const GByteArray *tail = tail_at(table, rows);
        if (!tail || !table_tail_append(table->latest, tail->data, tail->len, NULL))
            database_damaged(table->db, "a stack table cannot be read");
    }
    return true;
}

static void start_after_last_tail(GrowingTable *table)
{
    sqlite3_stmt *row =
        database_query(table->db, "SELECT data FROM tails WHERE service = ? ORDER BY id DESC",
                       VALUES(NUMBER(table->service)));
    const GByteArray *tail = database_next(table->db, row) ? tail_at(table, row) : NULL;
    TableSize end = EMPTY_TABLE_SIZE;
    if (!tail || !table_tail_end(tail->data, tail->len, &end))
        database_damaged(table->db, "a stack table cannot be read");
    sqlite3_reset(row);
    size_t bytes = (size_t)end.strings * USUAL_STRING_BYTES + end.functions * sizeof(Function) +
                   end.frames * sizeof(Frame) + end.stacks * sizeof(StackNode) +
                   end.label_sets * sizeof(LabelNode);
    start_after(table, end, MAX(bytes, stack_table_bytes(table->latest)));
}

GrowingTable *growing_table_open(Database *db, TailCodec *codec, int64_t service,
                                 bool limits_labels)
{
    GrowingTable *table = g_new(GrowingTable, 1);
    *table = (GrowingTable){db,
                            codec,
                            service,
                            EMPTY_TABLE_SIZE,
                            .latest = stack_table_new(),
                            .limits_labels = limits_labels};
    if (read_back(table))
        go_on_from_file(table);
    else
        start_after_last_tail(table);
    return table;
}

static StackMap *kept_map(GrowingTable *table, StackTable *from, int64_t now)
{
    unsigned at = 0;
    while (at < KEPT_MAPS - 1 && table->maps[at].from != from)
        at++;
    SourceMap found = table->maps[at];
    if (found.from != from) {
        g_clear_pointer(&found.map, stack_map_free);
        found = (SourceMap){from, stack_map_new_sparse(from, table->latest)};
    }
    found.used_at = now;
    memmove(&table->maps[1], &table->maps[0], at * sizeof found);
    table->maps[0] = found;
    return found.map;
}

static StackMap *passing_map(PassingMap *passing, StackTable *from, StackTable *to)
{
    if (passing->from != from || passing->to != to) {
        passing_map_clear(passing);
        *passing = (PassingMap){from, to, stack_map_new(from, to)};
    }
    return passing->map;
}

/* The file may hold a set twice, so sets are counted in two ways that cannot be too high. */
static LabelSetId translate_labels(GrowingTable *table, StackMap *map, const StackTable *from,
                                   LabelSetId set)
{
    uint32_t sets = MAX(stack_table_size(table->latest).label_sets - table->sets_read_back,
                        table->label_values);
    bool room = !table->limits_labels || (sets < MAX_LABEL_SETS && !table->label_limit.dropped);
    return room ? stack_map_labels(map, set)
                : label_limit_copy(&table->label_limit, sets, from, set, table->latest);
}

void growing_table_translate(GrowingTable *table, ForeignSamples foreign, unsigned count,
                             int64_t now, GArray *own)
{
    StackMap *map = foreign.comes_again
                        ? kept_map(table, foreign.table, now)
                        : passing_map(foreign.passing, foreign.table, table->latest);
    g_autoptr(GRWLockReaderLocker) locker =
        foreign.lock ? g_rw_lock_reader_locker_new(foreign.lock) : NULL;

    unsigned first = own->len;
    g_array_set_size(own, first + count);
    LabelSetId last_foreign = NO_LABELS, last_own = NO_LABELS;
    for (unsigned i = first; i < own->len; i++) {
        Sample sample = g_array_index(foreign.samples, Sample, i);
        if (sample.labels != last_foreign) {
            last_own = table_id_after(table->earlier.label_sets,
                                      translate_labels(table, map, foreign.table, sample.labels));
            last_foreign = sample.labels;
        }
        StackId stack = table_id_after(table->earlier.stacks, stack_map_stack(map, sample.stack));
        g_array_index(own, Sample, i) = (Sample){stack, last_own, sample.value};
    }
}

static int64_t store_label(GrowingTable *table, LabelNode label)
{
    const char *name = stack_table_string(table->latest, label.name);
    const char *value = stack_table_string(table->latest, label.value);
    int64_t before = database_changes(table->db);
    database_run(table->db, "INSERT OR IGNORE INTO sample_labels VALUES (?, ?, ?)",
                 VALUES(NUMBER(table->service), TEXT(name), TEXT(value)));
    if (database_changes(table->db) == before)
        return 0;
    table->label_values++;
    return BYTES_PER_ROW + (int64_t)(strlen(name) + strlen(value));
}

int64_t growing_table_store(GrowingTable *table)
{
    const StackTable *latest = table->latest;
    const TableSize end = stack_table_size(latest);
    int64_t bytes = 0;
    for (TableSize from = table->stored, to; memcmp(&from, &end, sizeof end) != 0; from = to) {
        to = table_tail_step(latest, from, end);
        g_autoptr(GBytes) tail = table_tail_encode_after(latest, table->earlier, from, to);
        const GByteArray *packed = tail_compress(table->codec, tail);
        database_run(table->db, "INSERT INTO tails(service, data) VALUES (?, ?)",
                     VALUES(NUMBER(table->service), BYTES(packed->data, packed->len)));
        bytes += BYTES_PER_ROW + packed->len;
    }
    for (LabelSetId id = table->stored.label_sets; id < end.label_sets; id++)
        bytes += store_label(table, stack_table_label_sets(latest)[id]);
    mark_stored(table);
    return bytes;
}

size_t growing_table_bytes(const GrowingTable *table)
{
    size_t bytes = stack_table_bytes(table->latest);
    for (unsigned i = 0; i < KEPT_MAPS && table->maps[i].map; i++)
        bytes += stack_map_bytes(table->maps[i].map);
    return bytes;
}

size_t growing_table_new_bytes(const GrowingTable *table)
{
    size_t bytes = stack_table_copy_bytes(table->latest);
    return bytes - MIN(bytes, table->stored_bytes);
}

size_t growing_table_whole_bytes(const GrowingTable *table)
{
    return table->earlier_bytes + stack_table_bytes(table->latest);
}
