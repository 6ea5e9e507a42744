#include "collector/store/embedded/extents.h"

#include "collector/store/terms.h"

struct Extents {
    Database *db;
    int64_t seconds; /* in a stretch */
    GHashTable *spans;
};

static void *key_of(const Extents *extents, int64_t series, int64_t second)
{
    return GSIZE_TO_POINTER((uint64_t)series << 8 | (uint64_t)(second / extents->seconds));
}

Span extent_of_thinned(const Partition *partition, sqlite3_stmt *row)
{
    return (Span){partition_read_end(partition, row, COLUMN_FIRST),
                  partition_read_end(partition, row, COLUMN_LAST)};
}

/* A profile that states no duration gets a millisecond. */
static Span extent_of_window(const Partition *partition, sqlite3_stmt *row)
{
    int64_t second = sqlite3_column_int64(row, COLUMN_TIME);
    int64_t start =
        partition->start + CLAMP(second, 0, NS_PER_HOUR / NS_PER_SECOND) * NS_PER_SECOND;
    int64_t active = sqlite3_column_int64(row, COLUMN_ACTIVE);
    active = CLAMP(active, 0, STORE_MAX_COVER / NS_PER_MS) * NS_PER_MS;
    int64_t end = partition_read_end(partition, row, COLUMN_END);
    if (!end)
        return (Span){start, start + MAX(active, WINDOW_NS)};
    int64_t from = MAX(end - active, start);
    return (Span){from, MAX(end, from + NS_PER_MS)};
}

static void add(Extents *extents, sqlite3_stmt *row, Span more)
{
    void *key = key_of(extents, sqlite3_column_int64(row, COLUMN_SERIES),
                       sqlite3_column_int64(row, COLUMN_TIME));
    Span *span = g_hash_table_lookup(extents->spans, key);
    if (span)
        *span = (Span){MIN(span->from, more.from), MAX(span->to, more.to)};
    else
        g_hash_table_insert(extents->spans, key, g_memdup2(&more, sizeof more));
}

Extents *extents_read(const Partition *partition, Database *db, int64_t service, Level level)
{
    Extents *extents = g_new(Extents, 1);
    *extents = (Extents){db, level_span(level) / NS_PER_SECOND,
                         g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    sqlite3_stmt *rows = database_query(
        db, "SELECT * FROM profiles WHERE service = ? AND level = 0", VALUES(NUMBER(service)));
    while (database_next(db, rows))
        add(extents, rows, extent_of_window(partition, rows));
    if (partition_is_of_format_2(partition))
        return extents;

    /* Of the two levels above the hour, a day's rows are never thinned further. */
    rows = database_query(db, "SELECT * FROM thinned WHERE service = ? AND level < ?",
                          VALUES(NUMBER(service), NUMBER(level > LEVEL_HOUR ? INT_MAX : level)));
    while (database_next(db, rows))
        add(extents, rows, extent_of_thinned(partition, rows));
    return extents;
}

void extents_free(Extents *extents)
{
    g_hash_table_unref(extents->spans);
    g_free(extents);
}

Span extents_find(const Extents *extents, int64_t series, int64_t second)
{
    const Span *span = g_hash_table_lookup(extents->spans, key_of(extents, series, second));
    if (!span)
        database_damaged(extents->db, "a roll-up has no rows beneath it");
    return span ? *span : (Span){0};
}
