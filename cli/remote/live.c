#include "cli/remote/live.h"

#include "lib/base/backoff.h"

#define SUBSCRIPTION_ID "watch"

struct Live {
    Remote *remote;
    json_t *request;
    WebSocket *socket; /* NULL between connections */
    bool subscribed;   /* on this socket, to this request */
    bool has_worked;
    bool token_is_fresh; /* no update has come since it was obtained */
    Backoff backoff;
    int64_t retry_at; /* monotonic, in microseconds */
    char *trouble;
};

Live *live_new(Remote *remote)
{
    Live *live = g_new0(Live, 1);
    live->remote = remote;
    live->backoff = (Backoff){.first_ms = 250, .max_ms = 5000};
    return live;
}

void live_free(Live *live)
{
    g_clear_pointer(&live->socket, websocket_free);
    json_decref(live->request);
    g_free(live->trouble);
    g_free(live);
}

void live_subscribe(Live *live, const json_t *members)
{
    json_decref(live->request);
    live->request = json_pack("{s:s, s:s}", "op", "subscribe", "id", SUBSCRIPTION_ID);
    json_object_update_new(live->request, json_deep_copy(members));
    live->subscribed = false;
}

static bool connect_socket(Live *live, GError **error)
{
    Route *route = remote_route(live->remote, error);
    live->socket = route ? route_websocket(route, "/api/v1/live", error) : NULL;
    live->subscribed = false;
    live->token_is_fresh = true;
    return live->socket && websocket_connect(live->socket, error);
}

static void send_json(Live *live, const json_t *message)
{
    g_autofree char *text = json_to_text(message);
    websocket_send_text(live->socket, text);
}

/* Subscribes, or hands over a renewed token. It goes in a message, which reaches the collector by
 * every route. */
static bool send_changes(Live *live, GError **error)
{
    const char *token = NULL;
    if (!remote_token(live->remote, &token, error))
        return false;
    bool renewed = token && g_strcmp0(token, json_string_at(live->request, "token")) != 0;
    if (renewed)
        json_object_set_new(live->request, "token", json_string(token));
    if (!live->subscribed) {
        send_json(live, live->request);
    } else if (renewed) {
        g_autoptr(json_t) auth = json_pack("{s:s, s:s}", "op", "auth", "token", token);
        send_json(live, auth);
    }
    live->subscribed = true;
    return true;
}

static bool receive(Live *live, unsigned timeout_ms, json_t **update, GError **error)
{
    g_autoptr(GBytes) bytes = NULL;
    if ((!live->socket && !connect_socket(live, error)) || !send_changes(live, error) ||
        !websocket_receive(live->socket, (int)timeout_ms, &bytes, error))
        return false;

    g_autoptr(json_t) message = bytes ? json_loads(g_bytes_get_data(bytes, NULL), 0, NULL) : NULL;
    const char *op = json_string_at(message, "op");
    if (json_string_at(message, "error"))
        return remote_fail(live->remote, message, error);
    if (g_strcmp0(op, "snapshot") == 0 || g_strcmp0(op, "delta") == 0)
        *update = g_steal_pointer(&message);
    return true;
}

/* A token that has expired gets one more try, as the next one may be a new one. */
static bool may_pass(const Live *live, const GError *cause)
{
    if (cause->code == KILN_ERROR_UNAUTHENTICATED)
        return live->has_worked && !live->token_is_fresh;
    return live->has_worked && cause->code != KILN_ERROR_DENIED && cause->code != KILN_ERROR_USAGE;
}

bool live_next(Live *live, unsigned timeout_ms, json_t **update, GError **error)
{
    *update = NULL;
    int64_t until_retry = live->retry_at - g_get_monotonic_time();
    if (until_retry > 0) {
        g_usleep(MIN(until_retry, (int64_t)timeout_ms * 1000));
        return true;
    }

    g_autoptr(GError) cause = NULL;
    if (receive(live, timeout_ms, update, &cause)) {
        if (*update) {
            live->has_worked = true;
            live->token_is_fresh = false;
            live->backoff.failures = 0;
            g_clear_pointer(&live->trouble, g_free);
        }
        return true;
    }
    if (!may_pass(live, cause)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }

    g_clear_pointer(&live->socket, websocket_free);
    remote_disconnect(live->remote);
    g_free(live->trouble);
    live->trouble = g_strdup(cause->message);
    live->retry_at = g_get_monotonic_time() + (int64_t)backoff_next_ms(&live->backoff) * 1000;
    return true;
}

const char *live_trouble(const Live *live)
{
    return live->trouble;
}
