/* Carries an agent's stream between its WebSocket and the ingest. */
#include "collector/api/handlers.h"

typedef struct {
    const ApiCall *call;
    WsPeer *peer;
    AgentSession *session;
    Balance *balance; /* NULL with the embedded store */
} AgentSocket;

static void send_message(void *peer, GBytes *message)
{
    ws_peer_send(peer, NULL, message);
}

static void close_peer(void *peer)
{
    ws_peer_close(peer, WS_CLOSE_NORMAL, "");
}

static void pause_peer(void *peer, bool paused)
{
    ws_peer_pause(peer, paused);
}

static void *opened(WsPeer *peer, void *data)
{
    static const AgentTransport TRANSPORT = {send_message, close_peer, pause_peer};
    const ApiCall *call = data;
    AgentSocket *socket = g_new(AgentSocket, 1);
    *socket =
        (AgentSocket){call, peer, agent_session_open(call->collector->ingest, &TRANSPORT, peer)};
    if (call->collector->fleet) {
        socket->balance = fleet_balance(call->collector->fleet);
        socket->balance->agents++;
    }
    return socket;
}

static void received(void *data, GBytes *message)
{
    AgentSocket *socket = data;
    size_t length;
    const void *bytes = g_bytes_get_data(message, &length);
    agent_session_receive(socket->session, bytes, length);
    if (socket->balance && balance_sheds(socket->balance))
        ws_peer_close(socket->peer, WS_CLOSE_GOING_AWAY, "other collectors have fewer agents");
}

static void check_token(void *data)
{
    AgentSocket *socket = data;
    call_recheck_socket(socket->call, socket->peer);
}

static void closed(void *data)
{
    AgentSocket *socket = data;
    agent_session_close(socket->session);
    if (socket->balance)
        socket->balance->agents--;
    g_free(socket);
}

const WsService AGENT_SOCKET = {
    .max_message_bytes = INGEST_MAX_MESSAGE_BYTES,
    .workers = 4,
    .binary = true,
    .tick_seconds = 30,
    .opened = opened,
    .received = received,
    .ticked = check_token,
    .closed = closed,
};
