/* Answers another collector's polls (proto/peer.proto). */
#include "collector/api/handlers.h"
#include "lib/base/proto.h"

#define MAX_POLL_BYTES ((size_t)32 << 20)

typedef struct {
    const ApiCall *call;
    WsPeer *peer;
    Relay *relay; /* NULL with the embedded store */
} PeerSocket;

static void *opened(WsPeer *peer, void *data)
{
    const ApiCall *call = data;
    Fleet *fleet = call->collector->fleet;
    PeerSocket *socket = g_new(PeerSocket, 1);
    *socket = (PeerSocket){call, peer, fleet ? fleet_new_relay(fleet) : NULL};
    if (!fleet)
        ws_peer_close(peer, WS_CLOSE_POLICY, "this collector does not use ClickHouse");
    return socket;
}

static void received(void *data, GBytes *message)
{
    PeerSocket *socket = data;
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
    ws_peer_send(socket->peer, NULL, reply);
}

static void check_token(void *data)
{
    const PeerSocket *socket = data;
    call_recheck_socket(socket->call, socket->peer);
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
    .ticked = check_token,
    .closed = closed,
};
