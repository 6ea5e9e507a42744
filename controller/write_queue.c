#include "controller/write_queue.h"

#include "lib/base/backoff.h"
#include "lib/base/wakeup.h"

#define SENDERS 8
#define WRITE_TIMEOUT_MS 10000
#define PLANS_PER_DISPATCH 200

/* An object that is being looked at. It stays until a plan finds nothing to write. */
typedef struct {
    WriteQueue *queue;
    char *key;
    GList link; /* in lanes[lane] while `waiting` */
    Lane lane;
    bool waiting;
    bool sending;
    guint timer;

    /* The last write. Sending the same again, because it failed, is not in view yet or was undone,
     * has to wait. A different one need not. */
    Write write;
    GError *error;
    gint64 repeat_at;
    Backoff backoff;
} Entry;

struct WriteQueue {
    KubeClient *client;
    WritePlanner plan;
    void *data;
    Cancel *cancel;
    GThreadPool *senders;
    GAsyncQueue *sent; /* Entries, back from the senders */
    GSource *source;

    GHashTable *entries;
    GQueue lanes[LANE_COUNT];
    unsigned sending;
    bool paused;
    unsigned per_second;
    double tokens;
    gint64 refilled_at;
    gint64 warned_at;
    WriteStats stats;
};

static void write_clear(Write *write)
{
    g_free(write->path);
    json_decref(write->body);
    json_decref(write->event);
    *write = (Write){0};
}

static void leave_lane(Entry *entry)
{
    if (entry->waiting)
        g_queue_unlink(&entry->queue->lanes[entry->lane], &entry->link);
    entry->waiting = false;
    g_clear_handle_id(&entry->timer, g_source_remove);
}

static void join_lane(Entry *entry, Lane lane)
{
    leave_lane(entry);
    entry->lane = lane;
    entry->waiting = true;
    g_queue_push_tail_link(&entry->queue->lanes[lane], &entry->link);
    g_source_set_ready_time(entry->queue->source, 0);
}

static void entry_free(void *data)
{
    Entry *entry = data;
    leave_lane(entry);
    write_clear(&entry->write);
    g_clear_error(&entry->error);
    g_free(entry->key);
    g_free(entry);
}

static bool request(WriteQueue *queue, KubeRequest request, GError **error)
{
    request.timeout_ms = WRITE_TIMEOUT_MS;
    request.cancel = queue->cancel;
    g_autoptr(json_t) answer = kube_request(queue->client, &request, error);
    return answer;
}

/* On a sender's thread. */
static void send_write(void *item, void *data)
{
    Entry *entry = item;
    WriteQueue *queue = data;
    const Write *write = &entry->write;
    const char *type = g_str_equal(write->method, "PATCH") ? KUBE_MERGE_PATCH : NULL;
    if (request(queue, (KubeRequest){write->method, write->path, write->body, type},
                &entry->error) &&
        write->event) {
        g_autofree char *path =
            kube_path("v1", json_string_at(write->event, "metadata.namespace"), "events", NULL);
        g_autoptr(GError) error = NULL;
        if (!request(queue, (KubeRequest){.path = path, .body = write->event}, &error))
            g_debug("cannot record an event: %s", error->message);
    }
    g_async_queue_push(queue->sent, entry);
    g_source_set_ready_time(queue->source, 0);
}

static void count_result(WriteQueue *queue, const Entry *entry)
{
    const GError *error = entry->error;
    g_debug("%s %s: %s", entry->write.method, entry->write.path, error ? error->message : "done");
    if (!error) {
        queue->stats.written++;
        return;
    }
    /* The object has changed or gone, and the watch is about to say so. */
    if (error->code == KILN_ERROR_CONFLICT || error->code == KILN_ERROR_NOT_FOUND)
        return;
    queue->stats.failed++;
    if (g_get_monotonic_time() - queue->warned_at < 5 * G_USEC_PER_SEC)
        return;
    queue->warned_at = g_get_monotonic_time();
    g_warning("cannot write %s, retrying: %s", entry->write.path, error->message);
}

static void finish(WriteQueue *queue, Entry *entry)
{
    count_result(queue, entry);
    queue->sending--;
    entry->sending = false;
    entry->repeat_at = g_get_monotonic_time() + 1000 * (gint64)backoff_next_ms(&entry->backoff);
    g_clear_error(&entry->error);
    if (queue->paused)
        g_hash_table_remove(queue->entries, entry->key);
    else
        join_lane(entry, LANE_URGENT);
}

static gboolean on_repeat_due(void *data)
{
    Entry *entry = data;
    entry->timer = 0;
    join_lane(entry, LANE_BULK);
    return G_SOURCE_REMOVE;
}

static void look_at(WriteQueue *queue, Entry *entry)
{
    leave_lane(entry);
    Write write = {0};
    if (!queue->plan(entry->key, &write, queue->data)) {
        g_hash_table_remove(queue->entries, entry->key);
        return;
    }
    bool repeated = json_equal(write.body, entry->write.body);
    gint64 wait = entry->repeat_at - g_get_monotonic_time();
    if (repeated && wait > 0) {
        write_clear(&write);
        entry->timer = g_timeout_add(wait / 1000 + 1, on_repeat_due, entry);
        return;
    }
    write_clear(&entry->write);
    entry->write = write;
    entry->sending = true;
    queue->sending++;
    queue->tokens -= write.event ? 2 : 1;
    g_thread_pool_push(queue->senders, entry, NULL);
}

static gboolean pump(void *data)
{
    WriteQueue *queue = data;
    GSource *source = queue->source;
    for (Entry *entry; (entry = g_async_queue_try_pop(queue->sent));)
        finish(queue, entry);

    gint64 now = g_get_monotonic_time();
    double earned = (double)(now - queue->refilled_at) * queue->per_second / G_USEC_PER_SEC;
    queue->tokens = MIN(queue->tokens + earned, 2.0 * queue->per_second);
    queue->refilled_at = now;

    for (unsigned planned = 0; queue->sending < SENDERS; planned++) {
        Entry *entry = g_queue_peek_head(&queue->lanes[LANE_URGENT])
                           ?: g_queue_peek_head(&queue->lanes[LANE_BULK]);
        if (!entry)
            break;
        if (queue->tokens < 1 || planned == PLANS_PER_DISPATCH) {
            g_source_set_ready_time(source, queue->tokens < 1 ? now + 10000 : 0);
            break;
        }
        look_at(queue, entry);
    }
    return G_SOURCE_CONTINUE;
}

WriteQueue *write_queue_new(KubeClient *client, unsigned per_second, WritePlanner plan, void *data)
{
    WriteQueue *queue = g_new(WriteQueue, 1);
    *queue = (WriteQueue){
        .client = client,
        .plan = plan,
        .data = data,
        .cancel = cancel_new(),
        .senders = g_thread_pool_new(send_write, queue, SENDERS, true, NULL),
        .sent = g_async_queue_new(),
        .source = wakeup_source_new(NULL, pump, queue),
        .entries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entry_free),
        .paused = true,
        .per_second = per_second,
    };
    return queue;
}

void write_queue_free(WriteQueue *queue)
{
    cancel_trigger(queue->cancel);
    g_thread_pool_free(queue->senders, true, true);
    g_hash_table_unref(queue->entries);
    wakeup_source_free(queue->source);
    g_async_queue_unref(queue->sent);
    cancel_free(queue->cancel);
    g_free(queue);
}

void write_queue_add(WriteQueue *queue, const char *key, Lane lane)
{
    if (queue->paused)
        return;
    Entry *entry = g_hash_table_lookup(queue->entries, key);
    if (!entry) {
        entry = g_new(Entry, 1);
        *entry = (Entry){queue, g_strdup(key), .link.data = entry,
                         .backoff = {.first_ms = 500, .max_ms = 30000}};
        g_hash_table_insert(queue->entries, entry->key, entry);
    }
    if (!entry->sending && (!entry->waiting || lane < entry->lane))
        join_lane(entry, lane);
}

static gboolean is_idle(void *key, void *entry, void *unused)
{
    return !((Entry *)entry)->sending;
}

void write_queue_set_paused(WriteQueue *queue, bool paused)
{
    queue->paused = paused;
    if (paused)
        g_hash_table_foreach_remove(queue->entries, is_idle, NULL);
}

WriteStats write_queue_stats(const WriteQueue *queue)
{
    WriteStats stats = queue->stats;
    stats.waiting = g_hash_table_size(queue->entries);
    return stats;
}
