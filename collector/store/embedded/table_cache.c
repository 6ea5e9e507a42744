#include "collector/store/embedded/table_cache.h"

#include "collector/memory/budget.h"
#include "collector/store/embedded/codec.h"
#include "lib/profile/table_tail.h"

#define BYTES_PER_ENTRY 8192 /* what an empty table holds, about */

typedef struct {
    TailMap *map;
    int64_t last_tail;
} Loaded;

struct ServiceTable {
    char *name;
    StackTable *stacks;
    GHashTable *loaded; /* by the partition's stem */
    size_t map_bytes;

    /* While taken. */
    TailCodec *codec;
    StackFinder *finder;

    /* Under the cache's lock. */
    bool taken;
    size_t counted_bytes;
    GList link; /* in `idle` unless taken */
};

struct TableCache {
    GMutex lock;
    GCond given_back;
    GHashTable *tables; /* by name */
    GQueue idle;        /* the last used first */
    size_t bytes;
};

static void free_loaded(void *data)
{
    tail_map_free(((Loaded *)data)->map);
    g_free(data);
}

static void free_table(void *data)
{
    ServiceTable *table = data;
    g_hash_table_unref(table->loaded);
    stack_table_unref(table->stacks);
    g_free(table->name);
    g_free(table);
}

static void shrink(TableCache *cache, size_t room)
{
    while (cache->bytes > room && cache->idle.length) {
        ServiceTable *oldest = g_queue_pop_tail_link(&cache->idle)->data;
        cache->bytes -= oldest->counted_bytes;
        g_hash_table_remove(cache->tables, oldest->name);
    }
}

/* Nothing reserves memory under this lock. */
static void reclaim(void *data)
{
    TableCache *cache = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    shrink(cache, 0);
}

TableCache *table_cache_new(void)
{
    TableCache *cache = g_new0(TableCache, 1);
    g_cond_init(&cache->given_back);
    cache->tables = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_table);
    memory_add_reclaimer(reclaim, cache);
    return cache;
}

void table_cache_free(TableCache *cache)
{
    memory_remove_reclaimer(reclaim, cache);
    g_hash_table_unref(cache->tables);
    g_cond_clear(&cache->given_back);
    g_free(cache);
}

size_t table_cache_bytes(TableCache *cache)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    return cache->bytes;
}

ServiceTable *table_cache_take(TableCache *cache, const char *namespace, const char *service,
                               unsigned timeout_ms)
{
    g_autofree char *name = g_strjoin("\xff", namespace, service, NULL);
    int64_t deadline = g_get_monotonic_time() + timeout_ms * G_TIME_SPAN_MILLISECOND;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    ServiceTable *table;
    while ((table = g_hash_table_lookup(cache->tables, name)) && table->taken)
        if (!g_cond_wait_until(&cache->given_back, &cache->lock, deadline))
            return NULL;

    if (table) {
        g_queue_unlink(&cache->idle, &table->link);
    } else {
        table = g_new0(ServiceTable, 1);
        table->name = g_steal_pointer(&name);
        table->stacks = stack_table_new();
        table->loaded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_loaded);
        table->link.data = table;
        g_hash_table_insert(cache->tables, table->name, table);
    }
    table->taken = true;
    table->codec = tail_codec_new();
    table->finder = stack_finder_new(table->stacks);
    return table;
}

void table_cache_give_back(TableCache *cache, ServiceTable *table)
{
    g_clear_pointer(&table->codec, tail_codec_free);
    g_clear_pointer(&table->finder, stack_finder_free);
    size_t room = memory_share(SHARE_QUERY_CACHE);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    table->taken = false;
    cache->bytes += service_table_bytes(table) - table->counted_bytes;
    table->counted_bytes = service_table_bytes(table);

    /* One that cannot stay must not push the others out first. */
    if (table->counted_bytes > room)
        g_queue_push_tail_link(&cache->idle, &table->link);
    else
        g_queue_push_head_link(&cache->idle, &table->link);
    shrink(cache, room);
    g_cond_broadcast(&cache->given_back);
}

void table_cache_forget(TableCache *cache, const char *namespace, const char *service)
{
    g_autofree char *name = g_strjoin("\xff", namespace, service, NULL);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    ServiceTable *table = g_hash_table_lookup(cache->tables, name);
    if (!table || table->taken)
        return;
    g_queue_unlink(&cache->idle, &table->link);
    cache->bytes -= table->counted_bytes;
    g_hash_table_remove(cache->tables, name);
}

StackTable *service_table_stacks(const ServiceTable *table)
{
    return table->stacks;
}

size_t service_table_bytes(const ServiceTable *table)
{
    return BYTES_PER_ENTRY + stack_table_bytes(table->stacks) + table->map_bytes;
}

const TailMap *service_table_load(ServiceTable *table, const Partition *partition, Database *db,
                                  int64_t service, GError **error)
{
    Loaded *loaded = g_hash_table_lookup(table->loaded, partition->stem);
    if (loaded) {
        table->map_bytes -= tail_map_bytes(loaded->map);
    } else {
        loaded = g_new0(Loaded, 1);
        loaded->map = tail_map_new(table->stacks);
        g_hash_table_insert(table->loaded, g_strdup(partition->stem), loaded);
    }

    sqlite3_stmt *rows =
        database_query(db, "SELECT id, data FROM tails WHERE service = ? AND id > ? ORDER BY id",
                       VALUES(NUMBER(service), NUMBER(loaded->last_tail)));
    while (database_next(db, rows)) {
        const void *bytes = sqlite3_column_blob(rows, 1);
        const GByteArray *tail =
            tail_decompress(table->codec, bytes, sqlite3_column_bytes(rows, 1));
        if (tail && !table_tail_reserve(tail->data, tail->len, error)) {
            sqlite3_reset(rows);
            table->map_bytes += tail_map_bytes(loaded->map);
            return NULL;
        }
        if (!tail || !tail_map_append_with(loaded->map, table->finder, tail->data, tail->len, NULL))
            database_damaged(db, "a stack table cannot be read");
        loaded->last_tail = sqlite3_column_int64(rows, 0);
    }
    if (database_failed(db)) {
        g_hash_table_remove(table->loaded, partition->stem);
        return NULL;
    }
    table->map_bytes += tail_map_bytes(loaded->map);
    return loaded->map;
}
