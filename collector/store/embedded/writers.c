#include "collector/store/embedded/writers.h"

#include "collector/memory/budget.h"
#include "collector/store/line.h"

#define LEAST_LOG_BYTES ((uint64_t)64 << 10)
#define LOGS_IN_SIZE_LIMIT 256

#define PAST_HOUR_IDLE (10 * NS_PER_SECOND)
#define SERVICE_IDLE (5 * NS_PER_MINUTE)
#define MAP_IDLE (3 * WINDOW_NS)

/* Longer than SDKs wait between two pushes. */
#define SMALL_WRITES_EXPECTED_US (20 * G_TIME_SPAN_SECOND)

struct Writers {
    Catalog *catalog;
    uint64_t log_bytes;
    Line long_writes, writes; /* the first of the former stands in the latter */
    _Atomic gint64 small_writes_until;
    GMutex lock;
    GPtrArray *open; /* the last used last */
};

static void reclaim(void *data)
{
    Writers *writers = data;
    if (!g_mutex_trylock(&writers->lock))
        return;
    for (unsigned i = 0; i < writers->open->len; i++)
        open_services_forget_pushed(writer_services(writers->open->pdata[i]));
    g_mutex_unlock(&writers->lock);
}

Writers *writers_new(Catalog *catalog, uint64_t size_limit)
{
    Writers *writers = g_new0(Writers, 1);
    writers->catalog = catalog;
    writers->log_bytes =
        size_limit ? CLAMP(size_limit / LOGS_IN_SIZE_LIMIT, LEAST_LOG_BYTES, USUAL_LOG_BYTES)
                   : USUAL_LOG_BYTES;
    writers->open = g_ptr_array_new_with_free_func((GDestroyNotify)writer_close);
    memory_add_reclaimer(reclaim, writers);
    return writers;
}

void writers_free(Writers *writers)
{
    memory_remove_reclaimer(reclaim, writers);
    g_ptr_array_unref(writers->open);
    g_free(writers);
}

GMutex *writers_lock(Writers *writers)
{
    return &writers->lock;
}

void writers_enter(Writers *writers, bool again)
{
    if (again)
        line_enter(&writers->long_writes);
    line_enter(&writers->writes);
    g_mutex_lock(&writers->lock);
}

void writers_leave(Writers *writers, bool again)
{
    g_mutex_unlock(&writers->lock);
    line_leave(&writers->writes);
    if (again)
        line_leave(&writers->long_writes);
}

unsigned writers_in_line(Writers *writers)
{
    return line_length(&writers->writes);
}

bool writers_expect_small_writes(const Writers *writers)
{
    return g_get_monotonic_time() < writers->small_writes_until;
}

void writers_note_small_write(Writers *writers)
{
    writers->small_writes_until = g_get_monotonic_time() + SMALL_WRITES_EXPECTED_US;
}

static size_t held_bytes(const Writers *writers)
{
    size_t bytes = 0;
    for (unsigned i = 0; i < writers->open->len; i++)
        bytes += open_services_bytes(writer_services(writers->open->pdata[i]));
    return bytes;
}

bool writers_are_full(const Writers *writers)
{
    return held_bytes(writers) > memory_share(SHARE_WRITER_TABLES);
}

/* Frees a quarter of the share, from the writers that were used longest ago. */
static void shrink(Writers *writers)
{
    size_t wanted = memory_share(SHARE_WRITER_TABLES) / 4 * 3;
    for (unsigned i = 0; i < writers->open->len && held_bytes(writers) > wanted; i++)
        open_services_shrink(writer_services(writers->open->pdata[i]),
                             held_bytes(writers) - wanted);
}

void writers_empty_logs(Writers *writers)
{
    for (unsigned i = 0; i < writers->open->len; i++)
        writer_empty_log(writers->open->pdata[i]);
}

Writer *writers_get(Writers *writers, Partition *partition, GError **error)
{
    if (!folder_raise_version(catalog_folder(writers->catalog), error))
        return NULL;
    Writer *writer = NULL;
    for (unsigned i = 0; !writer && i < writers->open->len; i++)
        if (writer_partition(writers->open->pdata[i]) == partition)
            writer = g_ptr_array_steal_index(writers->open, i);
    if (writers->open->len == MAX_OPEN_WRITERS)
        g_ptr_array_remove_index(writers->open, 0);
    if (!writer)
        writer = writer_open(partition, PARTITION_READY, writers->log_bytes);
    g_ptr_array_add(writers->open, writer);
    return writer;
}

Writer *writers_for_time(Writers *writers, int64_t time, GError **error)
{
    g_autoptr(Partition) partition = catalog_find(writers->catalog, LEVEL_HOUR, time);
    if (!partition) {
        partition = catalog_create(
            writers->catalog, partition_first_edition(LEVEL_HOUR, time - time % NS_PER_HOUR, false),
            error);
        if (!partition || !catalog_publish(writers->catalog, partition, error))
            return NULL;
    }
    return writers_get(writers, partition, error);
}

bool writers_commit(Writers *writers, Writer *writer, GError **error)
{
    g_autoptr(Partition) partition = partition_ref(writer_partition(writer));
    GError *cause = NULL;
    if (writer_commit(writer, &cause)) {
        if (writers_are_full(writers))
            shrink(writers);
        catalog_measure_one(writers->catalog, partition);
        if (catalog_facts(writers->catalog, partition).state == PARTITION_READY)
            return true;
        fail_with(&cause, KILN_ERROR_CONFLICT, "it was set aside during the write");
    }
    g_ptr_array_remove(writers->open, writer);
    catalog_handle_error(writers->catalog, partition, cause);
    g_propagate_error(error, cause);
    return false;
}

void writers_trim(Writers *writers, int64_t now)
{
    for (unsigned i = writers->open->len; i-- > 0;) {
        Writer *writer = writers->open->pdata[i];
        const Partition *partition = writer_partition(writer);
        bool over = partition_end(partition) < now && writer_used_at(writer) < now - PAST_HOUR_IDLE;
        if (over || catalog_facts(writers->catalog, partition).state != PARTITION_READY) {
            g_ptr_array_remove_index(writers->open, i);
            continue;
        }
        writer_forget_idle(writer, now - SERVICE_IDLE, now - MAP_IDLE);
    }
}
