#include "collector/live/channel.h"

#include "lib/net/server/http_request.h"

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

/* Borrowed: each kind of message is made at most once a step. */
static GBytes *shared_body(Channel *channel, const Subscription *subscription, bool delta)
{
    const char *key = subscription->view_key ? subscription->view_key
                      : delta                ? "delta"
                                             : "snapshot";
    GBytes *body = g_hash_table_lookup(channel->messages, key);
    if (body)
        return body;
    if (subscription->view_key)
        body = message_view(channel->feed, &subscription->view);
    else
        body = delta ? message_delta(channel->feed) : message_snapshot(channel->feed);
    g_hash_table_insert(channel->messages, g_strdup(key), body);
    return body;
}

static void update(Channel *channel, Subscription *subscription)
{
    if (ws_peer_backlog(subscription->peer).sent < subscription->last_message) {
        subscription->in_step = false;
        channel->counters->skipped++;
        return;
    }
    bool delta = subscription->in_step && !subscription->view_key && !channel->feed->renumbered;
    GBytes *body = shared_body(channel, subscription, delta);
    ws_peer_send(subscription->peer, delta ? subscription->delta_head : subscription->snapshot_head,
                 body);
    subscription->last_message = ws_peer_backlog(subscription->peer).queued;
    subscription->in_step = true;
    channel->counters->messages++;
    channel->counters->message_bytes += g_bytes_get_size(body);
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

static void leave(Subscription *subscription)
{
    Channel *channel = g_steal_pointer(&subscription->channel);
    g_ptr_array_remove_fast(channel->subscriptions, subscription);
    channel->counters->subscriptions--;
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
    for (unsigned i = 0; i < channel->subscriptions->len; i++)
        update(channel, channel->subscriptions->pdata[i]);
}

void channel_fail(Channel *channel, const GError *error)
{
    g_autoptr(json_t) members = http_error_json(error);
    g_autoptr(GBytes) body = message_body(members);
    while (channel->subscriptions->len) {
        Subscription *subscription = channel->subscriptions->pdata[0];
        g_autoptr(GBytes) head = message_head("error", subscription->id);
        ws_peer_send(subscription->peer, head, body);
        leave(subscription);
    }
}
