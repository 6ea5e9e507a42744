#include "collector/fleet/outbox.h"

#include "collector/fleet/overlap.h"

/* Long enough for a window to be fetched from its start until it is late. */
#define HELD_FOR (WINDOW_NS + LATE_AFTER)

struct Outbox {
    GMutex lock;
    GQueue arrivals;
    uint64_t count;
};

static void arrival_clear(void *data)
{
    Arrival *arrival = data;
    if (arrival->second.entries)
        ingest_second_clear(&arrival->second);
    g_free((char *)arrival->second.run_id);
}

static void arrival_unref(void *arrival)
{
    g_atomic_rc_box_release_full(arrival, arrival_clear);
}

Outbox *outbox_new(void)
{
    return g_new0(Outbox, 1);
}

void outbox_free(Outbox *outbox)
{
    g_queue_clear_full(&outbox->arrivals, arrival_unref);
    g_free(outbox);
}

static void add(Outbox *outbox, IngestSecond second, int64_t now)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outbox->lock);
    Arrival arrival = {++outbox->count, now, second};
    g_queue_push_tail(&outbox->arrivals, g_atomic_rc_box_dup(sizeof arrival, &arrival));
}

void outbox_add_second(Outbox *outbox, const IngestSecond *second, int64_t now)
{
    IngestSecond kept = ingest_second_keep(second);
    kept.run_id = g_strdup(second->run_id);
    add(outbox, kept, now);
}

void outbox_add_stored(Outbox *outbox, int64_t window, int64_t now)
{
    add(outbox, (IngestSecond){.second = window}, now);
}

GPtrArray *outbox_after(Outbox *outbox, uint64_t number)
{
    GPtrArray *arrivals = g_ptr_array_new_with_free_func(arrival_unref);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outbox->lock);
    const GList *first = NULL;
    for (const GList *item = outbox->arrivals.tail;
         item && ((Arrival *)item->data)->number > number; item = item->prev)
        first = item;
    for (; first; first = first->next)
        g_ptr_array_add(arrivals, g_atomic_rc_box_acquire(first->data));
    return arrivals;
}

void outbox_expire(Outbox *outbox, int64_t now)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outbox->lock);
    for (const Arrival *oldest; (oldest = g_queue_peek_head(&outbox->arrivals));) {
        if (ABS(now - oldest->arrived) < HELD_FOR)
            return;
        arrival_unref(g_queue_pop_head(&outbox->arrivals));
    }
}
