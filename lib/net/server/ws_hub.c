#include <fcntl.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/net/server/ws_hub.h"

#define PONG_WAIT_SECONDS 100
#define NAP_US_PER_PEER 5
#define MIN_PEERS_TO_NAP 100
#define MAX_NAP_US 10000
#define CLOSE_WAIT_US G_USEC_PER_SEC

static void release(const WsHandover *handover)
{
    if (handover->socket >= 0)
        close(handover->socket);
    if (handover->on_closed)
        handover->on_closed(handover->owner);
}

static void peer_gone(WsPeer *peer)
{
    WsHub *hub = peer->hub;
    if (hub->adopting == peer)
        hub->adopting = NULL;
    release(&peer->handover);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hub->lock);
    peer->gone = true;
    if (peer->dirty)
        g_queue_remove(&hub->dirty, peer);
    g_hash_table_remove(hub->peers, peer);
    g_cond_broadcast(&hub->changed);
    ws_peer_schedule(peer);
}

static void attach(WsPeer *peer, struct lws *wsi)
{
    peer->wsi = wsi;
    lws_set_opaque_user_data(wsi, peer);
}

#if LWS_LIBRARY_VERSION_NUMBER >= 4001000
static struct lws *adopt_after(WsHub *hub, int socket, const char *handshake)
{
    return lws_adopt_socket_vhost_readbuf(hub->vhost, socket, handshake, strlen(handshake));
}
#else
/* Ubuntu 22.04's version never reads the bytes that come with a socket. So it shakes hands on a
 * pair of sockets, and then the real one takes over the descriptor. */
static struct lws *adopt_after(WsHub *hub, int socket, const char *handshake)
{
    int pair[2];
    struct lws *wsi = NULL;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0) {
        send(pair[1], handshake, strlen(handshake), 0);
        wsi = lws_adopt_descriptor_vhost(hub->vhost, LWS_ADOPT_SOCKET | LWS_ADOPT_HTTP,
                                         (lws_sock_file_fd_type){.sockfd = pair[0]}, NULL, NULL);
        if (wsi && lws_service_fd(hub->context, &(struct pollfd){pair[0], POLLIN, POLLIN}) != 0)
            wsi = NULL;
        char answer[1024];
        ssize_t length = wsi ? recv(pair[1], answer, sizeof answer, MSG_DONTWAIT) : 0;
        if (length > 0 && send(socket, answer, length, MSG_NOSIGNAL) == length)
            fcntl(dup2(socket, pair[0]), F_SETFD, FD_CLOEXEC);
        close(pair[1]);
    }
    close(socket);
    return wsi;
}
#endif

/* libmicrohttpd has consumed the handshake, so libwebsockets is given one that stands for it. It
 * may act on that, and even close the socket, before the peer can be attached. */
static void adopt(WsPeer *peer)
{
    WsHub *hub = peer->hub;
    g_autofree char *handshake = g_strdup_printf(
        "GET / HTTP/1.1\r\nHost: kiln\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
        "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n\r\n",
        peer->handover.key);
    int socket = g_steal_fd(&peer->handover.socket);
    hub->adopting = peer;
    struct lws *wsi = socket < 0 ? NULL : adopt_after(hub, socket, handshake);
    if (!g_steal_pointer(&hub->adopting))
        return;
    if (wsi)
        attach(peer, wsi);
    else
        peer_gone(peer);
}

static void tick_if_due(void *item, void *value, void *unused)
{
    WsPeer *peer = item;
    unsigned seconds = peer->handover.service->tick_seconds;
    if (peer->established && seconds && ++peer->age % seconds == 0) {
        peer->tick_due = true;
        ws_peer_schedule(peer);
    }
}

/* One timer for all, as libwebsockets keeps its timers in a sorted list. */
static void each_second(lws_sorted_usec_list_t *timer)
{
    WsHub *hub = lws_container_of(timer, WsHub, timer);
    lws_sul_schedule(hub->context, 0, timer, each_second, LWS_USEC_PER_SEC);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hub->lock);
    g_hash_table_foreach(hub->peers, tick_if_due, NULL);
}

static void establish(WsPeer *peer)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&peer->hub->lock);
    peer->established = true;
    ws_peer_schedule(peer);
    ws_peer_mark_dirty(peer);
}

static void receive(WsPeer *peer, const void *bytes, size_t length)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&peer->hub->lock);
    if (peer->close_code)
        return;
    if (!peer->partial)
        peer->partial = g_byte_array_new();

    size_t limit = peer->handover.service->max_message_bytes;
    if (peer->partial->len + length + lws_remaining_packet_payload(peer->wsi) > limit) {
        g_autofree char *reason = g_strdup_printf("a message may have at most %zu bytes", limit);
        ws_peer_begin_close(peer, WS_CLOSE_TOO_BIG, reason);
        return;
    }
    g_byte_array_append(peer->partial, bytes, length);
    if (!lws_is_final_fragment(peer->wsi)) {
        peer->hub->mid_message = true;
        return;
    }

    peer->inbox_bytes += peer->partial->len;
    g_queue_push_tail(&peer->inbox, g_byte_array_free_to_bytes(g_steal_pointer(&peer->partial)));
    ws_peer_schedule(peer);
    if (ws_peer_inbox_full(peer))
        ws_peer_mark_dirty(peer);
}

/* Copies the next fragment, from `offset` on, and returns its length. */
static size_t fill_fragment(unsigned char *fragment, const WsMessage *message, size_t offset)
{
    size_t filled = 0;
    GBytes *parts[] = {message->head, message->body};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        size_t size;
        const char *bytes = g_bytes_get_data(parts[i], &size);
        size_t skipped = MIN(offset, size);
        size_t length = MIN(size - skipped, WS_FRAGMENT_BYTES - filled);
        if (length)
            memcpy(fragment + filled, bytes + skipped, length);
        filled += length;
        offset -= skipped;
    }
    return filled;
}

/* One fragment at a time: libwebsockets keeps a copy of whatever the kernel does not take. */
static int write_next(WsPeer *peer)
{
    WsHub *hub = peer->hub;
    g_mutex_lock(&hub->lock);
    const WsMessage *message = g_queue_peek_head(&peer->outbox);
    WsCloseCode code = peer->close_code;
    g_mutex_unlock(&hub->lock);
    if (!message && code) {
        lws_close_reason(peer->wsi, (enum lws_close_status)code,
                         (unsigned char *)peer->close_reason, strlen(peer->close_reason));
        return -1;
    }
    if (!message)
        return 0;

    size_t length = fill_fragment(hub->fragment + LWS_PRE, message, peer->sent_bytes);
    bool first = peer->sent_bytes == 0;
    peer->sent_bytes += length;
    bool last =
        peer->sent_bytes == g_bytes_get_size(message->head) + g_bytes_get_size(message->body);
    int kind = peer->handover.service->binary ? LWS_WRITE_BINARY : LWS_WRITE_TEXT;
    if (lws_write(peer->wsi, hub->fragment + LWS_PRE, length,
                  lws_write_ws_flags(kind, first, last)) < 0)
        return -1;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hub->lock);
    hub->mid_message |= !last;
    if (last) {
        peer->backlog.bytes -= g_bytes_get_size(message->body);
        ws_message_free(g_queue_pop_head(&peer->outbox));
        peer->sent_bytes = 0;
        peer->backlog.sent++;
    }
    if (peer->outbox.length || peer->close_code)
        lws_callback_on_writable(peer->wsi);
    return 0;
}

static int on_event(struct lws *wsi, enum lws_callback_reasons reason, void *user, void *in,
                    size_t length)
{
    if (reason == LWS_CALLBACK_ESTABLISHED && !lws_get_opaque_user_data(wsi))
        attach(((WsHub *)lws_context_user(lws_get_context(wsi)))->adopting, wsi);
    WsPeer *peer = wsi ? lws_get_opaque_user_data(wsi) : NULL;
    if (!peer)
        return 0;
    switch (reason) {
    case LWS_CALLBACK_ESTABLISHED:
        establish(peer);
        return 0;
    case LWS_CALLBACK_RECEIVE:
        /* The pong of a peer that is catching up waits behind all that it has sent. */
        lws_validity_confirmed(wsi);
        receive(peer, in, length);
        return 0;
    case LWS_CALLBACK_SERVER_WRITEABLE:
        return write_next(peer);
    case LWS_CALLBACK_WSI_DESTROY:
        peer_gone(peer);
        return 0;
    default:
        return 0;
    }
}

/* Acts on what other threads asked of one peer. False when no peer is waiting. */
static bool attend_next(WsHub *hub)
{
    g_mutex_lock(&hub->lock);
    WsPeer *peer = g_queue_pop_head(&hub->dirty);
    if (!peer) {
        g_mutex_unlock(&hub->lock);
        return false;
    }
    peer->dirty = false;
    bool has_output = peer->outbox.length || peer->close_code;
    bool pause = (peer->held || ws_peer_inbox_full(peer)) && !peer->close_code;
    bool overflowed = peer->overflowed;
    g_mutex_unlock(&hub->lock);

    if (!peer->wsi) {
        adopt(peer);
    } else if (overflowed) {
        lws_set_timeout(peer->wsi, PENDING_TIMEOUT_USER_OK, LWS_TO_KILL_ASYNC);
    } else if (peer->established) {
        if (pause != peer->paused)
            lws_rx_flow_control(peer->wsi, LWS_RXFLOW_REASON_APPLIES | LWS_RXFLOW_REASON_USER_BOOL |
                                               LWS_RXFLOW_REASON_FLAG_PROCESS_NOW |
                                               (pause ? 0 : LWS_RXFLOW_REASON_APPLIES_ENABLE_BIT));
        peer->paused = pause;
        if (has_output)
            lws_callback_on_writable(peer->wsi);
    }
    return true;
}

static bool is_stopping(WsHub *hub)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hub->lock);
    return hub->stopping;
}

/* Each round polls every socket, so with many of them events are left to gather in between.
 * A long message takes many rounds, and is not made to wait. */
static void nap(WsHub *hub)
{
    g_mutex_lock(&hub->lock);
    unsigned peers = g_hash_table_size(hub->peers);
    g_mutex_unlock(&hub->lock);
    if (peers >= MIN_PEERS_TO_NAP && !hub->mid_message)
        g_usleep(MIN(peers * NAP_US_PER_PEER, MAX_NAP_US));
    hub->mid_message = false;
}

static void *run(void *data)
{
    WsHub *hub = data;
    each_second(&hub->timer);
    while (!is_stopping(hub)) {
        lws_service(hub->context, 0);
        nap(hub);
        while (attend_next(hub))
            continue;
    }
    lws_sul_schedule(hub->context, 0, &hub->timer, each_second, LWS_SET_TIMER_USEC_CANCEL);
    lws_context_destroy(hub->context);
    return NULL;
}

static void free_pool(void *pool)
{
    g_thread_pool_free(pool, FALSE, TRUE);
}

WsHub *ws_hub_start(unsigned ping_seconds, GError **error)
{
    static const struct lws_protocols PROTOCOLS[] = {
        {.name = "kiln", .callback = on_event, .tx_packet_size = LWS_PRE + WS_FRAGMENT_BYTES},
        {0},
    };
    WsHub *hub = g_new0(WsHub, 1);
    hub->idle_policy.secs_since_valid_ping = ping_seconds;
    hub->idle_policy.secs_since_valid_hangup = ping_seconds + PONG_WAIT_SECONDS;
    struct lws_context_creation_info info = {
        .port = CONTEXT_PORT_NO_LISTEN_SERVER,
        .protocols = PROTOCOLS,
        .options = LWS_SERVER_OPTION_EXPLICIT_VHOSTS,
        .retry_and_idle_policy = &hub->idle_policy,
        .pt_serv_buf_size = WS_FRAGMENT_BYTES,
        .user = hub,
        .uid = -1,
        .gid = -1,
    };
    lws_set_log_level(0, NULL);
    hub->context = lws_create_context(&info);
    hub->vhost = hub->context ? lws_create_vhost(hub->context, &info) : NULL;
    if (!hub->vhost) {
        g_clear_pointer(&hub->context, lws_context_destroy);
        g_free(hub);
        fail_with(error, KILN_ERROR_FAILED, "cannot start libwebsockets");
        return NULL;
    }
    hub->peers = g_hash_table_new(NULL, NULL);
    hub->pools = g_hash_table_new_full(NULL, NULL, NULL, free_pool);
    hub->thread = g_thread_new("websockets", run, hub);
    return hub;
}

void ws_hub_adopt(WsHub *hub, WsHandover handover)
{
    g_mutex_lock(&hub->lock);
    bool closing = hub->closing;
    if (!closing) {
        WsPeer *peer = g_new(WsPeer, 1);
        *peer = (WsPeer){.hub = hub, .handover = handover};
        g_hash_table_add(hub->peers, peer);
        hub->sessions++;
        ws_peer_mark_dirty(peer);
    }
    g_mutex_unlock(&hub->lock);

    if (closing) {
        release(&handover);
        if (handover.free_data)
            handover.free_data(handover.data);
    }
}

static void say_goodbye(void *peer, void *value, void *unused)
{
    ws_peer_begin_close(peer, WS_CLOSE_GOING_AWAY, "the server is stopping");
}

void ws_hub_stop(WsHub *hub)
{
    gint64 deadline = g_get_monotonic_time() + CLOSE_WAIT_US;
    g_mutex_lock(&hub->lock);
    hub->closing = true;
    g_hash_table_foreach(hub->peers, say_goodbye, NULL);
    while (g_hash_table_size(hub->peers) && g_cond_wait_until(&hub->changed, &hub->lock, deadline))
        continue;
    hub->stopping = true;
    lws_cancel_service(hub->context);
    g_mutex_unlock(&hub->lock);
    g_thread_join(hub->thread);

    /* Those that the thread never came to adopt. */
    g_autoptr(GList) left = g_hash_table_get_keys(hub->peers);
    for (GList *item = left; item; item = item->next)
        peer_gone(item->data);

    g_mutex_lock(&hub->lock);
    while (hub->sessions)
        g_cond_wait(&hub->changed, &hub->lock);
    g_mutex_unlock(&hub->lock);
}

void ws_hub_free(WsHub *hub)
{
    g_hash_table_unref(hub->pools);
    g_hash_table_unref(hub->peers);
    g_free(hub);
}
