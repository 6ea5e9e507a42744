#include "cli/ui/relay.h"

#include "cli/ui/loan.h"
#include "lib/net/server/http_request.h"

#define MAX_BROWSER_MESSAGE_BYTES 65536
#define POLL_MS 100
#define KEY_WAIT_SECONDS 10

/* Past this the collector's socket is not read, and so the collector sees a slow client. */
#define MAX_UNSENT_MESSAGES 4

typedef struct {
    WsPeer *browser;
    Loan *loan;
    GAsyncQueue *outgoing; /* of char *, from the browser */
    GThread *thread;       /* NULL until the browser has shown the key */
} Relay;

static bool renew_token(Remote *remote, WebSocket *socket, char **sent, GError **error)
{
    const char *token = NULL;
    if (!remote_token(remote, &token, error))
        return false;
    if (g_strcmp0(token, *sent) == 0)
        return true;
    g_free(*sent);
    *sent = g_strdup(token);
    g_autoptr(json_t) message = json_pack("{s:s, s:s?}", "op", "auth", "token", token);
    g_autofree char *text = json_to_text(message);
    websocket_send_text(socket, text);
    return true;
}

static bool pass_messages(Relay *relay, WebSocket *socket, GError **error)
{
    for (char *text; (text = g_async_queue_try_pop(relay->outgoing)); g_free(text))
        websocket_send_text(socket, text);

    WsBacklog backlog = ws_peer_backlog(relay->browser);
    if (backlog.queued - backlog.sent >= MAX_UNSENT_MESSAGES) {
        g_usleep(POLL_MS * G_TIME_SPAN_MILLISECOND);
        return true;
    }
    g_autoptr(GBytes) message = NULL;
    if (!websocket_receive(socket, POLL_MS, &message, error))
        return false;
    if (message)
        ws_peer_send(relay->browser, NULL, message);
    return true;
}

static bool relay_until_closed(Relay *relay, Remote *remote, GError **error)
{
    Route *route = remote_route(remote, error);
    g_autoptr(WebSocket) socket = route ? route_websocket(route, "/api/v1/live", error) : NULL;
    if (!socket || !websocket_connect(socket, error))
        return false;
    g_autofree char *token = NULL;
    while (!ws_peer_is_closed(relay->browser))
        if (!renew_token(remote, socket, &token, error) || !pass_messages(relay, socket, error))
            return false;
    return true;
}

static void *run(void *data)
{
    Relay *relay = data;
    g_autoptr(GError) error = NULL;
    Remote *remote = upstream_borrow(relay->loan->upstream);
    upstream_return(relay->loan->upstream, remote, relay_until_closed(relay, remote, &error));
    ws_peer_close(relay->browser, WS_CLOSE_GOING_AWAY, "the collector's socket closed");
    return NULL;
}

static void *opened(WsPeer *peer, void *loan)
{
    Relay *relay = g_new(Relay, 1);
    *relay = (Relay){peer, loan, g_async_queue_new_full(g_free)};
    return relay;
}

static bool admit(Relay *relay, const json_t *message)
{
    g_autoptr(GError) error = NULL;
    if (loan_admit(relay->loan, json_string_at(message, "token"), &error)) {
        relay->thread = g_thread_new("relay", run, relay);
        return true;
    }
    g_autoptr(json_t) refusal =
        json_pack("{s:s, s:O*}", "op", "error", "id", json_at(message, "id"));
    json_object_update_new(refusal, http_error_json(error));
    char *text = json_to_text(refusal);
    g_autoptr(GBytes) bytes = g_bytes_new_take(text, strlen(text));
    ws_peer_send(relay->browser, NULL, bytes);
    ws_peer_close(relay->browser, WS_CLOSE_POLICY, "the key is wrong");
    return false;
}

/* The socket's token is the relay's to set, and the key goes no further. */
static void received(void *session, GBytes *bytes)
{
    Relay *relay = session;
    size_t size;
    const char *text = g_bytes_get_data(bytes, &size);
    g_autoptr(json_t) message = json_loadb(size ? text : "", size, 0, NULL);
    if (!relay->thread && !admit(relay, message))
        return;
    json_object_del(message, "token");
    if (g_async_queue_length(relay->outgoing) >= WS_MAX_QUEUED_MESSAGES)
        ws_peer_close(relay->browser, WS_CLOSE_POLICY, "too many messages are waiting");
    else if (message && g_strcmp0(json_string_at(message, "op"), "auth") != 0)
        g_async_queue_push(relay->outgoing, json_to_text(message));
}

static void ticked(void *session)
{
    Relay *relay = session;
    if (!relay->thread)
        ws_peer_close(relay->browser, WS_CLOSE_POLICY, "no key came");
}

static void closed(void *session)
{
    Relay *relay = session;
    g_clear_pointer(&relay->thread, g_thread_join);
    g_async_queue_unref(relay->outgoing);
    g_free(relay);
}

const WsService RELAY_SOCKET = {
    .max_message_bytes = MAX_BROWSER_MESSAGE_BYTES,
    .workers = 4,
    .tick_seconds = KEY_WAIT_SECONDS,
    .ticked = ticked,
    .opened = opened,
    .received = received,
    .closed = closed,
};
