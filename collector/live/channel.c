#include "collector/live/channel.h"

#include "collector/memory/work.h"
#include "lib/net/server/http_request.h"

#define SLIGHT_BACKLOG_BYTES ((size_t)64 << 10)

Channel *channel_new(Topic *topic, LiveCounters *counters)
{
    Channel *channel = g_atomic_rc_box_new0(Channel);
    channel->topic = topic_ref(topic);
    channel->counters = counters;
    channel->subscriptions = g_ptr_array_new();
    channel->messages =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    return channel;
}

Channel *channel_ref(Channel *channel)
{
    return g_atomic_rc_box_acquire(channel);
}

static void channel_clear(void *data)
{
    Channel *channel = data;
    g_clear_pointer(&channel->feed, feed_free);
    g_clear_pointer(&channel->unseen, g_ptr_array_unref);
    g_clear_pointer(&channel->read, backfill_free);
    g_hash_table_unref(channel->messages);
    g_ptr_array_unref(channel->subscriptions);
    topic_unref(channel->topic);
}

void channel_unref(Channel *channel)
{
    g_atomic_rc_box_release_full(channel, channel_clear);
}

typedef struct {
    const Feed *feed;
    const View *view; /* or NULL */
    bool delta;
    GBytes *body;
} Draft;

static bool write_draft(void *data, GError **error)
{
    Draft *draft = data;
    g_autoptr(GBytes) body = draft->view    ? message_view(draft->feed, draft->view)
                             : draft->delta ? message_delta(draft->feed)
                                            : message_snapshot(draft->feed);
    draft->body = work_settle(error) ? g_steal_pointer(&body) : NULL;
    return draft->body;
}

/* Borrowed: each kind of message is made at most once a step. NULL if there is no room for it. */
static GBytes *shared_body(Channel *channel, const Subscription *subscription, bool delta,
                           GError **error)
{
    const char *key = subscription->view_key ? subscription->view_key
                      : delta                ? "delta"
                                             : "snapshot";
    Draft draft = {channel->feed, subscription->view_key ? &subscription->view : NULL, delta,
                   g_hash_table_lookup(channel->messages, key)};
    if (!draft.body &&
        work_run(&(Work){channel->topic->owner, .optional = true}, write_draft, &draft, error))
        g_hash_table_insert(channel->messages, g_strdup(key), draft.body);
    return draft.body;
}

static void leave(Subscription *subscription)
{
    Channel *channel = g_steal_pointer(&subscription->channel);
    g_ptr_array_remove_fast(channel->subscriptions, subscription);
    channel->counters->subscriptions--;
}

static void end_with(Subscription *subscription, const GError *error)
{
    g_autoptr(json_t) members = http_error_json(error);
    g_autoptr(GBytes) head = message_head("error", subscription->id);
    g_autoptr(GBytes) body = message_body(members);
    ws_peer_send(subscription->peer, head, body);
    leave(subscription);
}

static bool is_behind(const Subscription *subscription)
{
    WsBacklog backlog = ws_peer_backlog(subscription->peer);
    size_t most = memory_share(SHARE_SMALL_WORK);
    return backlog.sent < subscription->last_message || backlog.bytes > most ||
           (backlog.bytes > SLIGHT_BACKLOG_BYTES && !memory_is_spare(most));
}

/* A message that can never fit in memory ends the subscription. */
static void update(Channel *channel, Subscription *subscription)
{
    bool delta = subscription->in_step && !subscription->view_key && !channel->feed->renumbered;
    g_autoptr(GError) error = NULL;
    GBytes *body =
        is_behind(subscription) ? NULL : shared_body(channel, subscription, delta, &error);
    subscription->in_step = body;
    if (error && error->code == KILN_ERROR_LIMIT) {
        end_with(subscription, error);
    } else if (!body) {
        channel->counters->skipped++;
    } else {
        ws_peer_send(subscription->peer,
                     delta ? subscription->delta_head : subscription->snapshot_head, body);
        subscription->last_message = ws_peer_backlog(subscription->peer).queued;
        channel->counters->messages++;
        channel->counters->message_bytes += g_bytes_get_size(body);
    }
}

Subscription *channel_join(Channel *channel, WsPeer *peer, const char *id, const View *view)
{
    Subscription *subscription = g_new(Subscription, 1);
    *subscription = (Subscription){channel, peer, g_strdup(id), message_head("snapshot", id),
                                   message_head("delta", id)};
    if (view) {
        subscription->view = *view;
        subscription->view.tree.function = g_strdup(view->tree.function);
        subscription->view_key = view_key(view);
    }
    g_ptr_array_add(channel->subscriptions, subscription);
    channel->counters->subscriptions++;

    /* A socket that is behind waits for the next step, or resubscribing could pile up snapshots. */
    subscription->last_message = ws_peer_backlog(peer).queued;
    if (channel->feed && ws_peer_backlog(peer).sent == subscription->last_message)
        update(channel, subscription);
    return subscription;
}

void subscription_free(Subscription *subscription)
{
    if (subscription->channel)
        leave(subscription);
    g_bytes_unref(subscription->snapshot_head);
    g_bytes_unref(subscription->delta_head);
    g_free((char *)subscription->view.tree.function);
    g_free(subscription->view_key);
    g_free(subscription->id);
    g_free(subscription);
}

void channel_publish(Channel *channel)
{
    g_hash_table_remove_all(channel->messages);
    for (unsigned i = channel->subscriptions->len; i-- > 0;)
        update(channel, channel->subscriptions->pdata[i]);
}

void channel_fail(Channel *channel, const GError *error)
{
    while (channel->subscriptions->len)
        end_with(channel->subscriptions->pdata[0], error);
}
