/* renew FILE HOURS DAY lines|calls: makes a copy of one of the store's files, which
 * tests/bench/load filled, look as if it had been sent that many hours later. Its pods swap
 * samples, and they and their binaries are those of that day's rollout. Each stack that was new in
 * it becomes another, with a leaf on a line never seen before; with `calls`, of another function
 * too. */
#include <stdio.h>

#include "collector/store/embedded/codec.h"
#include "collector/store/embedded/partition.h"
#include "collector/store/series.h"
#include "lib/profile/table_tail.h"

/* The benchmark has new frames start at this line, and each hour's take fewer than so many. */
#define FIRST_NEW_LINE 1000000
#define LINES_PER_HOUR 20000
#define FUNCTIONS_PER_HOUR 101

#define REVISION_LENGTH 9
#define BUILD_MARK_LENGTH 4

typedef struct {
    uint32_t hours, day;
    bool new_calls;
} Later;

static void renew_frames(StackTable *table, TableSize from, TableSize to, Later later)
{
    Frame *frames = (Frame *)stack_table_frames(table);
    for (Frame *frame = frames + from.frames; frame < frames + to.frames; frame++) {
        if (frame->line < FIRST_NEW_LINE)
            continue;
        frame->line += later.hours * LINES_PER_HOUR;
        if (later.new_calls)
            frame->function = (frame->function + later.hours * FUNCTIONS_PER_HOUR) % to.functions;
    }
}

static void renew_builds(StackTable *table, TableSize from, TableSize to, uint32_t day)
{
    for (FrameId id = from.frames; id < to.frames; id++) {
        const Frame *frame = &stack_table_frames(table)[id];
        char *build = (char *)stack_table_string(table, frame->build_id);
        for (int i = 0; frame->kind != FRAME_KERNEL && i < BUILD_MARK_LENGTH && build[i]; i++)
            build[i] = (char)('a' + (day >> 2 * i) % 4);
    }
}

static void renew_stacks(Database *db, int64_t service, Later later)
{
    g_autoptr(TailCodec) codec = tail_codec_new();
    g_autoptr(StackTable) table = stack_table_new();
    sqlite3_stmt *rows = database_query(
        db, "SELECT id, data FROM tails WHERE service = ? ORDER BY id", VALUES(NUMBER(service)));
    while (database_next(db, rows)) {
        const void *bytes = sqlite3_column_blob(rows, 1);
        const GByteArray *old = tail_decompress(codec, bytes, sqlite3_column_bytes(rows, 1));
        TableSize from = stack_table_size(table);
        if (!old || !table_tail_append(table, old->data, old->len, NULL))
            database_damaged(db, "a stack table cannot be read");
        renew_frames(table, from, stack_table_size(table), later);
        renew_builds(table, from, stack_table_size(table), later.day);
        g_autoptr(GBytes) tail = table_tail_encode(table, from, stack_table_size(table));
        const GByteArray *new = tail_compress(codec, tail);
        database_run(db, "UPDATE tails SET data = ? WHERE id = ?",
                     VALUES(BYTES(new->data, new->len), NUMBER(sqlite3_column_int64(rows, 0))));
    }
}

static char *key_of_day(const char *key, uint32_t day)
{
    const char *label = SERIES_SEPARATOR "revision" SERIES_SEPARATOR;
    g_autofree char *old = g_strndup(strstr(key, label) + strlen(label), REVISION_LENGTH);
    g_autofree char *new = g_strdup_printf("%0*x", REVISION_LENGTH, day);
    GString *renewed = g_string_new(key);
    g_string_replace(renewed, old, new, 0);
    return g_string_free(renewed, FALSE);
}

static void renew_pods(Database *db, int64_t service, Later later)
{
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    for (sqlite3_stmt *rows = partition_query_series(db, service); database_next(db, rows);) {
        g_array_append_vals(ids, &(int64_t){sqlite3_column_int64(rows, 0)}, 1);
        g_ptr_array_add(keys, key_of_day(database_text(rows, 2), later.day));
    }
    for (unsigned i = 0; i < ids->len; i++) {
        const char *key = keys->pdata[(i + later.hours) % keys->len];
        database_run(db, "UPDATE series SET key = ? WHERE id = ?",
                     VALUES(BYTES(key, strlen(key)), NUMBER(g_array_index(ids, int64_t, i))));
    }
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        fputs("usage: renew FILE HOURS DAY lines|calls\n", stderr);
        return 2;
    }
    Later later = {g_ascii_strtoull(argv[2], NULL, 10), g_ascii_strtoull(argv[3], NULL, 10),
                   g_str_equal(argv[4], "calls")};
    g_autoptr(Database) db = database_open(argv[1], DATABASE_WRITE, true);
    database_script(db, "PRAGMA synchronous = OFF; BEGIN");
    sqlite3_stmt *services = database_query(db, "SELECT id FROM services", NULL);
    while (database_next(db, services)) {
        renew_stacks(db, sqlite3_column_int64(services, 0), later);
        renew_pods(db, sqlite3_column_int64(services, 0), later);
    }
    g_autoptr(GError) error = NULL;
    if (database_end(db, &error))
        return 0;
    fprintf(stderr, "error: %s\n", error->message);
    return 1;
}
