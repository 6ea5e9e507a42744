#include "lib/net/server/ws_peer_private.h"

#define MAX_INBOX_MESSAGES 64
#define MAX_INBOX_BYTES (1 << 20)

void ws_message_free(void *data)
{
    WsMessage *message = data;
    g_bytes_unref(message->head);
    g_bytes_unref(message->body);
    g_free(message);
}

static void peer_free(WsPeer *peer)
{
    if (peer->opened)
        peer->handover.service->closed(peer->session);
    if (peer->handover.free_data)
        peer->handover.free_data(peer->handover.data);
    g_queue_clear_full(&peer->outbox, ws_message_free);
    g_clear_pointer(&peer->partial, g_byte_array_unref);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&peer->hub->lock);
    peer->hub->sessions--;
    g_cond_broadcast(&peer->hub->changed);
    g_free(peer);
}

bool ws_peer_inbox_full(const WsPeer *peer)
{
    return peer->inbox.length >= MAX_INBOX_MESSAGES || peer->inbox_bytes >= MAX_INBOX_BYTES;
}

static void deliver_one(WsPeer *peer)
{
    g_mutex_lock(&peer->hub->lock);
    bool was_full = ws_peer_inbox_full(peer);
    g_autoptr(GBytes) message = g_queue_pop_head(&peer->inbox);
    peer->inbox_bytes -= message ? g_bytes_get_size(message) : 0;
    if (was_full && !ws_peer_inbox_full(peer))
        ws_peer_mark_dirty(peer);
    bool wanted = message && !peer->close_code;
    bool tick = peer->tick_due && !peer->close_code && !peer->gone;
    peer->tick_due = false;
    g_mutex_unlock(&peer->hub->lock);

    if (tick)
        peer->handover.service->ticked(peer->session);
    if (wanted)
        peer->handover.service->received(peer->session, message);
}

/* One message a turn, so that a busy socket cannot keep a worker from the others. */
static void take_turn(void *data, void *unused)
{
    WsPeer *peer = data;
    WsHub *hub = peer->hub;
    if (!peer->opened && peer->established) {
        peer->session = peer->handover.service->opened(peer, peer->handover.data);
        peer->opened = true;
    }
    deliver_one(peer);

    g_mutex_lock(&hub->lock);
    peer->scheduled = false;
    bool finished = peer->gone && peer->inbox.length == 0;
    if (peer->inbox.length)
        ws_peer_schedule(peer);
    g_mutex_unlock(&hub->lock);
    if (finished)
        peer_free(peer);
}

void ws_peer_schedule(WsPeer *peer)
{
    if (peer->scheduled)
        return;
    const WsService *service = peer->handover.service;
    GThreadPool *pool = g_hash_table_lookup(peer->hub->pools, service);
    if (!pool) {
        pool = g_thread_pool_new(take_turn, NULL, (int)service->workers, TRUE, NULL);
        g_hash_table_insert(peer->hub->pools, (void *)service, pool);
    }
    peer->scheduled = true;
    g_thread_pool_push(pool, peer, NULL);
}

void ws_peer_mark_dirty(WsPeer *peer)
{
    if (peer->dirty || peer->gone)
        return;
    peer->dirty = true;
    g_queue_push_tail(&peer->hub->dirty, peer);
    if (peer->hub->dirty.length == 1 && !peer->hub->stopping)
        lws_cancel_service(peer->hub->context);
}

void ws_peer_send(WsPeer *peer, GBytes *head, GBytes *body)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&peer->hub->lock);
    if (peer->gone || peer->close_code)
        return;
    if (peer->outbox.length < WS_MAX_QUEUED_MESSAGES) {
        WsMessage message = {head ? g_bytes_ref(head) : g_bytes_new(NULL, 0), g_bytes_ref(body)};
        g_queue_push_tail(&peer->outbox, g_memdup2(&message, sizeof message));
        peer->backlog.queued++;
        peer->backlog.bytes += g_bytes_get_size(body);
    } else {
        peer->overflowed = true;
        peer->close_code = WS_CLOSE_POLICY;
    }
    ws_peer_mark_dirty(peer);
}

WsBacklog ws_peer_backlog(WsPeer *peer)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&peer->hub->lock);
    return peer->backlog;
}

void ws_peer_pause(WsPeer *peer, bool paused)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&peer->hub->lock);
    peer->held = paused;
    ws_peer_mark_dirty(peer);
}

void ws_peer_begin_close(WsPeer *peer, WsCloseCode code, const char *reason)
{
    if (peer->close_code)
        return;
    peer->close_code = code;
    g_strlcpy(peer->close_reason, reason, sizeof peer->close_reason);
    const char *valid_end;
    g_utf8_validate(peer->close_reason, -1, &valid_end);
    peer->close_reason[valid_end - peer->close_reason] = '\0';
    ws_peer_mark_dirty(peer);
}

void ws_peer_close(WsPeer *peer, WsCloseCode code, const char *reason)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&peer->hub->lock);
    ws_peer_begin_close(peer, code, reason);
}

bool ws_peer_is_closed(WsPeer *peer)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&peer->hub->lock);
    return peer->gone || peer->close_code;
}
