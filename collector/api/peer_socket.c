/* Answers another collector's polls (proto/peer.proto). */
#include "collector/api/handlers.h"
#include "lib/base/proto.h"

#define MAX_POLL_BYTES ((size_t)32 << 20)
#define TICKS_TO_POLL 2

typedef struct {
    const ApiCall *call;
    WsPeer *peer;
    Relay *relay; /* NULL with the embedded store */
    bool has_polled;
    unsigned ticks;
} PeerSocket;

static void *opened(WsPeer *peer, void *data)
{
    const ApiCall *call = data;
    Fleet *fleet = call->collector->fleet;
    PeerSocket *socket = g_new(PeerSocket, 1);
    *socket = (PeerSocket){call, peer, fleet ? fleet_new_relay(fleet) : NULL};
    if (!fleet)
        ws_peer_close(peer, WS_CLOSE_POLICY, "this collector does not use ClickHouse");
    g_autoptr(GBytes) greeting = call->seal ? seal_greet(call->seal) : NULL;
    if (greeting)
        ws_peer_send(peer, NULL, greeting);
    return socket;
}

static void answer(PeerSocket *socket, GBytes *message)
{
    Seal *seal = socket->call->seal;
    Collector *collector = socket->call->collector;
    g_autoptr(GError) error = NULL;
    proto_auto Kiln__PeerPoll *poll =
        proto_unpack_limited(&kiln__peer_poll__descriptor, g_bytes_get_data(message, NULL),
                             g_bytes_get_size(message), 2 * MAX_POLL_BYTES, &error);
    WsBacklog backlog = ws_peer_backlog(socket->peer);
    if (poll && backlog.queued > backlog.sent + 1)
        fail_with(&error, KILN_ERROR_INVALID, "a poll must wait for the last one's reply");
    else if (poll && poll->topics && poll->topics->n_topics > MAX_LIVE_FEEDS)
        fail_with(&error, KILN_ERROR_LIMIT, "a poll is past the limit of %d topics",
                  MAX_LIVE_FEEDS);
    if (error)
        ws_peer_close(socket->peer, WS_CLOSE_POLICY, error->message);
    if (!poll || error || !socket->relay)
        return;

    g_autoptr(json_t) report = poll->want_status ? collector_report(collector) : NULL;
    g_autoptr(GBytes) reply = fleet_answer(collector->fleet, socket->relay, poll, report);
    g_autoptr(GBytes) sealed = seal ? seal_message(seal, reply) : NULL;
    ws_peer_send(socket->peer, NULL, sealed ?: reply);
}

static void received(void *data, GBytes *message)
{
    PeerSocket *socket = data;
    Seal *seal = socket->call->seal;
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) poll = seal ? seal_open(seal, message, &error) : g_bytes_ref(message);
    socket->has_polled = poll != NULL;
    if (poll)
        answer(socket, poll);
    else
        ws_peer_close(socket->peer, WS_CLOSE_POLICY, error->message);
}

static void check_caller(void *data)
{
    PeerSocket *socket = data;
    if (!socket->call->seal)
        call_recheck_socket(socket->call, socket->peer);
    else if (!socket->has_polled && ++socket->ticks > TICKS_TO_POLL)
        ws_peer_close(socket->peer, WS_CLOSE_POLICY, "a ticket alone proves nothing");
}

static void closed(void *data)
{
    PeerSocket *socket = data;
    g_clear_pointer(&socket->relay, relay_free);
    g_free(socket);
}

const WsService PEER_SOCKET = {
    .max_message_bytes = MAX_POLL_BYTES,
    .workers = 4,
    .binary = true,
    .tick_seconds = 5,
    .opened = opened,
    .received = received,
    .ticked = check_caller,
    .closed = closed,
};
