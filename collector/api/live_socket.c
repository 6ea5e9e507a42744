/* A subscriber's side of docs/reference/live.md: its messages, its token and its subscriptions. */
#include "collector/api/handlers.h"

#define MAX_MESSAGE_BYTES (64 * 1024)
#define MAX_SUBSCRIPTIONS 128
#define MAX_ID_BYTES 128
#define TICK_SECONDS 5
#define MAX_TICKS_WITHOUT_ACCESS 2

typedef struct {
    Collector *collector;
    WsPeer *peer;
    char *token;
    Scope *scope;              /* what all the subscriptions were made with; NULL for no access */
    GHashTable *subscriptions; /* by id */
    unsigned ticks_without_access;
} LiveSocket;

/* Takes `members`. */
static void reply(LiveSocket *socket, const char *op, const char *id, json_t *members)
{
    g_autoptr(json_t) message = json_pack("{s:s, s:s*}", "op", op, "id", id);
    if (members)
        json_object_update_new(message, members);
    char *text = json_to_text(message);
    g_autoptr(GBytes) bytes = g_bytes_new_take(text, strlen(text));
    ws_peer_send(socket->peer, NULL, bytes);
}

static void unsubscribe(LiveSocket *socket, const char *id)
{
    Subscription *subscription = g_hash_table_lookup(socket->subscriptions, id);
    if (subscription)
        live_unsubscribe(socket->collector->live, subscription);
    g_hash_table_remove(socket->subscriptions, id);
}

/* With no error, the peer is not told. */
static void end_all(LiveSocket *socket, const GError *error)
{
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, socket->subscriptions);
    for (void *id, *subscription; g_hash_table_iter_next(&iter, &id, &subscription);) {
        bool tell = error && !live_has_ended(socket->collector->live, subscription);
        live_unsubscribe(socket->collector->live, subscription);
        if (tell)
            reply(socket, "error", id, http_error_json(error));
        g_hash_table_iter_remove(&iter);
    }
}

static gboolean remove_if_ended(void *id, void *subscription, void *live)
{
    bool ended = live_has_ended(live, subscription);
    if (ended)
        live_unsubscribe(live, subscription);
    return ended;
}

/* Checks a token and, if it is good, makes it the socket's. Subscriptions that were made with other
 * namespaces end. */
static bool authenticate(LiveSocket *socket, const char *token, GError **error)
{
    g_autoptr(Scope) scope = access_check(socket->collector->access, token, PERMISSION_READ, error);
    if (!scope)
        return false;
    if (socket->scope && !scope_equal(scope, socket->scope)) {
        g_autoptr(GError) changed =
            g_error_new(KILN_ERROR, KILN_ERROR_UNAVAILABLE,
                        "the namespaces that this token may read have changed; subscribe again");
        end_all(socket, changed);
    }
    g_autofree char *old_token = socket->token;
    socket->token = g_strdup(token);
    g_clear_pointer(&socket->scope, scope_free);
    socket->scope = g_steal_pointer(&scope);
    socket->ticks_without_access = 0;
    return true;
}

static bool check_room(LiveSocket *socket, GError **error)
{
    if (g_hash_table_size(socket->subscriptions) >= MAX_SUBSCRIPTIONS)
        g_hash_table_foreach_remove(socket->subscriptions, remove_if_ended,
                                    socket->collector->live);
    return g_hash_table_size(socket->subscriptions) < MAX_SUBSCRIPTIONS ||
           fail_with(error, KILN_ERROR_LIMIT,
                     "the limit of %d subscriptions on a socket is reached", MAX_SUBSCRIPTIONS);
}

static bool subscribe(LiveSocket *socket, const char *id, Params *params, GError **error)
{
    unsubscribe(socket, id);
    if (!authenticate(socket, params_text(params, "token", socket->token), error))
        return false;
    g_autoptr(Topic) topic = topic_read(params, socket->scope);
    bool snapshots = params_choice(params, "mode", (const char *[]){"deltas", "snapshots", NULL});
    View view;
    if (snapshots)
        view = view_read(
            params, params_choice(params, "format", (const char *[]){VIEW_FORMAT_NAMES, NULL}));
    if (!params_check(params, error) || !check_room(socket, error))
        return false;

    Subscription *subscription = live_subscribe(socket->collector->live, socket->peer, id, topic,
                                                snapshots ? &view : NULL, error);
    if (subscription)
        g_hash_table_insert(socket->subscriptions, g_strdup(id), subscription);
    return subscription;
}

typedef enum {
    OP_SUBSCRIBE,
    OP_UNSUBSCRIBE,
    OP_AUTH,
    OP_PING,
} Op;

static bool obey(LiveSocket *socket, const char *id, Params *params, GError **error)
{
    static const char *const OPS[] = {"subscribe", "unsubscribe", "auth", "ping", NULL};
    const char *name = params_text(params, "op", "");
    if (!g_strv_contains(OPS, name))
        return fail_with(error, KILN_ERROR_USAGE,
                         "op: expected subscribe, unsubscribe, auth or ping, not \"%s\"", name);
    Op op = params_choice(params, "op", OPS);
    if (op == OP_PING) {
        reply(socket, "pong", NULL, NULL);
        return true;
    }
    if (op == OP_AUTH) {
        if (!authenticate(socket, params_text(params, "token", NULL), error))
            return false;
        reply(socket, "authenticated", NULL, NULL);
        return true;
    }
    if (!id || !params_text(params, "id", NULL) || strlen(id) > MAX_ID_BYTES)
        return fail_with(error, KILN_ERROR_USAGE, "id: expected a string of 1 to %d bytes",
                         MAX_ID_BYTES);
    if (op == OP_SUBSCRIBE)
        return subscribe(socket, id, params, error);
    unsubscribe(socket, id);
    reply(socket, "unsubscribed", id, NULL);
    return true;
}

static void received(void *data, GBytes *bytes)
{
    LiveSocket *socket = data;
    size_t length;
    const char *text = g_bytes_get_data(bytes, &length);
    json_error_t cause;
    g_autoptr(json_t) message = json_loadb(length ? text : "", length, 0, &cause);
    g_autoptr(Params) params = params_new(message);
    g_autoptr(GError) error = NULL;
    const char *id = json_string_at(message, "id");

    if (!json_is_object(message))
        fail_with(&error, KILN_ERROR_USAGE, "a message must be one JSON object%s%s",
                  message ? "" : ": ", message ? "" : cause.text);
    else if (obey(socket, id, params, &error))
        return;
    if (id)
        unsubscribe(socket, id);
    reply(socket, "error", id, http_error_json(error));
}

static void check_access(void *data)
{
    LiveSocket *socket = data;
    g_autoptr(GError) error = NULL;
    if (authenticate(socket, socket->token, &error))
        return;
    end_all(socket, error);
    if (++socket->ticks_without_access >= MAX_TICKS_WITHOUT_ACCESS)
        ws_peer_close(socket->peer, WS_CLOSE_POLICY, error->message);
}

static void *opened(WsPeer *peer, void *data)
{
    const ApiCall *call = data;
    LiveSocket *socket = g_new(LiveSocket, 1);
    *socket =
        (LiveSocket){call->collector, peer, g_strdup(call->token),
                     .subscriptions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return socket;
}

static void closed(void *data)
{
    LiveSocket *socket = data;
    end_all(socket, NULL);
    g_hash_table_unref(socket->subscriptions);
    g_clear_pointer(&socket->scope, scope_free);
    g_free(socket->token);
    g_free(socket);
}

const WsService LIVE_SOCKET = {
    .max_message_bytes = MAX_MESSAGE_BYTES,
    .workers = 4,
    .tick_seconds = TICK_SECONDS,
    .opened = opened,
    .received = received,
    .ticked = check_access,
    .closed = closed,
};
