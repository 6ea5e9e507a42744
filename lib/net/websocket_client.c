#include "lib/net/websocket_client.h"

#include <libwebsockets.h>
#include <stdatomic.h>

#include "lib/base/error.h"
#include "lib/net/websocket_target.h"

#define BUFFER_BYTES 65536

typedef struct {
    enum lws_write_protocol kind;
    size_t length;
    unsigned char buffer[]; /* LWS_PRE bytes for the frame's header, then the message */
} Outgoing;

struct WebSocket {
    WebSocketTarget target;
    int64_t connect_timeout_us, silence_timeout_us;
    size_t max_message_bytes;

    struct lws_context *context;
    struct lws *connection;
    lws_sorted_usec_list_t timer;
    bool established;
    GError *failure; /* the first one; it ends the connection */

    GQueue outgoing, incoming;
    size_t queued_bytes;
    GByteArray *partial;
    int64_t heard_at, pinged_at;
    bool ping_due;
    atomic_bool woken, cancelled;
};

G_GNUC_PRINTF(3, 4)
static int give_up(WebSocket *socket, KilnErrorCode code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (socket->failure)
        return -1;
    fail_with(&socket->failure, code, "%s: %s", socket->target.name, cause);
    /* A failure found by a timer would otherwise wait for the poll that follows it. */
    lws_cancel_service(socket->context);
    return -1;
}

static int on_refusal(WebSocket *socket, unsigned status)
{
    const char *refused = "the WebSocket was refused with HTTP";
    if (status == 401)
        return give_up(socket, KILN_ERROR_UNAUTHENTICATED, "%s 401 (no valid token)", refused);
    if (status == 403)
        return give_up(socket, KILN_ERROR_DENIED, "%s 403 (not permitted)", refused);
    if (status == 404)
        return give_up(socket, KILN_ERROR_NOT_FOUND, "%s 404 (no such path)", refused);
    bool passing = status == 429 || status >= 500;
    return give_up(socket, passing ? KILN_ERROR_UNAVAILABLE : KILN_ERROR_FAILED, "%s %u", refused,
                   status);
}

static int on_connection_error(WebSocket *socket, struct lws *connection, const char *detail)
{
    unsigned status = lws_http_client_http_response(connection);
    if (status != 0 && status != 101)
        return on_refusal(socket, status);
    if (socket->target.tls_rejection)
        return give_up(socket, KILN_ERROR_FAILED, "the server's certificate was rejected: %s",
                       socket->target.tls_rejection);

    const char *cause = detail && *detail ? detail : "the server hung up";
    if (strstr(cause, "getaddrinfo"))
        cause = "the host name does not resolve";
    else if (g_str_equal(cause, "Unable to connect"))
        cause = "connection refused, or no route to the host";
    else if (g_str_equal(cause, "closed before established"))
        cause = "connection refused or reset";
    else if (g_str_equal(cause, "proxy not h1"))
        cause = "it refused the tunnel";
    return give_up(socket, KILN_ERROR_UNAVAILABLE, "cannot connect%s%s: %s",
                   socket->target.proxy_name ? " through the proxy " : "",
                   socket->target.proxy_name ? socket->target.proxy_name : "", cause);
}

static int on_fragment(WebSocket *socket, struct lws *connection, const void *data, size_t length)
{
    socket->heard_at = g_get_monotonic_time();
    if (socket->partial->len + length > socket->max_message_bytes)
        return give_up(socket, KILN_ERROR_LIMIT, "a message is over the limit of %zu bytes",
                       socket->max_message_bytes);
    g_byte_array_append(socket->partial, data, length);
    if (lws_is_final_fragment(connection) && lws_remaining_packet_payload(connection) == 0) {
        size_t size = socket->partial->len;
        g_byte_array_append(socket->partial, (const guint8 *)"", 1);
        void *message = g_byte_array_steal(socket->partial, NULL);
        g_queue_push_tail(&socket->incoming, g_bytes_new_take(message, size));
    }
    return 0;
}

static int on_writable(WebSocket *socket, struct lws *connection)
{
    int written = 0;
    if (socket->ping_due) {
        unsigned char ping[LWS_PRE + 1] = {0};
        socket->ping_due = false;
        written = lws_write(connection, ping + LWS_PRE, 1, LWS_WRITE_PING);
    } else if (socket->outgoing.length > 0) {
        g_autofree Outgoing *message = g_queue_pop_head(&socket->outgoing);
        socket->queued_bytes -= message->length;
        written = lws_write(connection, message->buffer + LWS_PRE, message->length, message->kind);
        if (socket->outgoing.length == 0)
            socket->woken = true;
    }
    if (written < 0)
        return give_up(socket, KILN_ERROR_UNAVAILABLE, "the connection was lost");
    if (socket->outgoing.length > 0)
        lws_callback_on_writable(connection);
    return 0;
}

static void on_close_frame(WebSocket *socket, const unsigned char *payload, size_t length)
{
    if (length > 2)
        give_up(socket, KILN_ERROR_UNAVAILABLE, "the server closed the connection: %.*s",
                (int)length - 2, payload + 2);
    else
        give_up(socket, KILN_ERROR_UNAVAILABLE, "the server closed the connection");
}

static int on_event(struct lws *connection, enum lws_callback_reasons reason, void *user, void *in,
                    size_t length)
{
    WebSocket *socket = user;
    switch (reason) {
    case LWS_CALLBACK_CLIENT_APPEND_HANDSHAKE_HEADER: {
        char **end = in;
        if (socket->target.headers->len >= length)
            return -1;
        *end = g_stpcpy(*end, socket->target.headers->str);
        return 0;
    }
    case LWS_CALLBACK_CLIENT_CONNECTION_ERROR:
        socket->connection = NULL;
        return on_connection_error(socket, connection, in);
    case LWS_CALLBACK_CLIENT_ESTABLISHED:
        socket->established = true;
        socket->heard_at = g_get_monotonic_time();
        return 0;
    case LWS_CALLBACK_CLIENT_RECEIVE:
        return on_fragment(socket, connection, in, length);
    case LWS_CALLBACK_CLIENT_RECEIVE_PONG:
        socket->heard_at = g_get_monotonic_time();
        return 0;
    case LWS_CALLBACK_CLIENT_WRITEABLE:
        return on_writable(socket, connection);
    case LWS_CALLBACK_WS_PEER_INITIATED_CLOSE:
        on_close_frame(socket, in, length);
        return 0;
    case LWS_CALLBACK_CLIENT_CLOSED:
        socket->connection = NULL;
        return give_up(socket, KILN_ERROR_UNAVAILABLE, "the connection was lost");
    default:
        return 0;
    }
}

static const struct lws_protocols protocols[] = {
    {.name = "kiln", .callback = on_event, .rx_buffer_size = BUFFER_BYTES},
    {0},
};

static int64_t us_or(unsigned ms, unsigned default_ms)
{
    return (int64_t)(ms ? ms : default_ms) * 1000;
}

WebSocket *websocket_new(const WebSocketOptions *options, GError **error)
{
    g_autoptr(WebSocket) socket = g_new0(WebSocket, 1);
    socket->partial = g_byte_array_new();
    socket->connect_timeout_us = us_or(options->connect_timeout_ms, 5000);
    socket->silence_timeout_us = us_or(options->silence_timeout_ms, 30000);
    socket->max_message_bytes = options->max_message_bytes ? options->max_message_bytes : 64 << 20;
    if (!websocket_target_init(&socket->target, options, error))
        return NULL;

    unsigned timeout_seconds = socket->connect_timeout_us / G_USEC_PER_SEC + 1;
    struct lws_context_creation_info info = {
        .port = CONTEXT_PORT_NO_LISTEN,
        .protocols = protocols,
        .gid = -1,
        .uid = -1,
        .options = socket->target.tls ? LWS_SERVER_OPTION_DO_SSL_GLOBAL_INIT : 0,
        .provided_client_ssl_ctx = socket->target.tls,
        .http_proxy_address = socket->target.proxy,
        .fd_limit_per_thread = 8,
        .pt_serv_buf_size = BUFFER_BYTES,
        .max_http_header_data = WEBSOCKET_MAX_HEADER_BYTES,
        .timeout_secs = timeout_seconds,
        .connect_timeout_secs = timeout_seconds,
    };
    lws_set_log_level(0, NULL);
    socket->context = lws_create_context(&info);
    if (!socket->context) {
        fail_with(error, KILN_ERROR_FAILED, "cannot start libwebsockets: %s", g_strerror(errno));
        return NULL;
    }
    return g_steal_pointer(&socket);
}

void websocket_free(WebSocket *socket)
{
    if (!socket)
        return;
    /* With a failure set, the callbacks of the closing connection leave the context alone. */
    if (socket->context) {
        give_up(socket, KILN_ERROR_CANCELLED, "closed");
        lws_context_destroy(socket->context);
    }
    websocket_target_clear(&socket->target);
    g_clear_error(&socket->failure);
    g_queue_clear_full(&socket->outgoing, g_free);
    g_queue_clear_full(&socket->incoming, (GDestroyNotify)g_bytes_unref);
    g_byte_array_unref(socket->partial);
    g_free(socket);
}

static void on_timer(lws_sorted_usec_list_t *timer)
{
    lws_cancel_service(lws_container_of(timer, WebSocket, timer)->context);
}

/* Handles one round of events, waiting until the monotonic time `deadline` at most. */
static void service(WebSocket *socket, int64_t deadline)
{
    int64_t wait = MAX(deadline - g_get_monotonic_time(), 0);
    /* libwebsockets rounds its wait down to milliseconds, and would spin through the rest. */
    lws_sul_schedule(socket->context, 0, &socket->timer, on_timer, wait + 1000);
    if (!socket->cancelled)
        lws_service(socket->context, wait > 0 ? 0 : -1);
    lws_sul_cancel(&socket->timer);
    if (socket->cancelled)
        give_up(socket, KILN_ERROR_CANCELLED, "cancelled");
}

static bool is_healthy(const WebSocket *socket, GError **error)
{
    if (socket->failure)
        g_propagate_error(error, g_error_copy(socket->failure));
    return !socket->failure;
}

bool websocket_connect(WebSocket *socket, GError **error)
{
    /* The TLS context checks the name itself. A redirect would carry the headers elsewhere. */
    int tls_flags = LCCSCF_USE_SSL | LCCSCF_SKIP_SERVER_CERT_HOSTNAME_CHECK;
    /* Or libwebsockets would hang up when its own ping, behind a backlog, took 10 s. */
    static const lws_retry_bo_t no_idle_check = {0};
    struct lws_client_connect_info info = {
        .retry_and_idle_policy = &no_idle_check,
        .context = socket->context,
        .address = socket->target.address,
        .port = socket->target.port,
        .host = socket->target.host_header,
        .path = socket->target.path,
        .ssl_connection = LCCSCF_HTTP_NO_FOLLOW_REDIRECT | (socket->target.tls ? tls_flags : 0),
        .alpn = "http/1.1",
        .local_protocol_name = protocols[0].name,
        .userdata = socket,
        .pwsi = &socket->connection,
    };
    int64_t deadline = g_get_monotonic_time() + socket->connect_timeout_us;
    if (socket->cancelled)
        give_up(socket, KILN_ERROR_CANCELLED, "cancelled");
    else if (!lws_client_connect_via_info(&info))
        give_up(socket, KILN_ERROR_UNAVAILABLE, "cannot connect");

    while (!socket->established && !socket->failure) {
        service(socket, deadline);
        if (!socket->established && g_get_monotonic_time() >= deadline)
            give_up(socket, KILN_ERROR_UNAVAILABLE, "cannot connect: no answer in %g s",
                    (double)socket->connect_timeout_us / G_USEC_PER_SEC);
    }
    /* A server that answers and closes at once still has its messages read. */
    return socket->established || is_healthy(socket, error);
}

static void enqueue(WebSocket *socket, enum lws_write_protocol kind, const void *data, size_t size)
{
    Outgoing *message = g_malloc(sizeof(Outgoing) + LWS_PRE + size);
    message->kind = kind;
    message->length = size;
    if (size > 0)
        memcpy(message->buffer + LWS_PRE, data, size);
    g_queue_push_tail(&socket->outgoing, message);
    socket->queued_bytes += size;
}

void websocket_send_text(WebSocket *socket, const char *text)
{
    enqueue(socket, LWS_WRITE_TEXT, text, strlen(text));
}

void websocket_send_binary(WebSocket *socket, GBytes *message)
{
    enqueue(socket, LWS_WRITE_BINARY, g_bytes_get_data(message, NULL), g_bytes_get_size(message));
}

size_t websocket_queued_bytes(const WebSocket *socket)
{
    return socket->queued_bytes;
}

/* Pings a quiet server, gives up on a silent one, and returns when to look again. Silence counts
 * from a ping, so a caller that was away for long does not blame the server. */
static int64_t keep_alive(WebSocket *socket, int64_t now)
{
    int64_t quiet = socket->silence_timeout_us / 3;
    if (socket->pinged_at <= socket->heard_at) {
        if (now < socket->heard_at + quiet)
            return socket->heard_at + quiet;
        socket->ping_due = true;
        socket->pinged_at = now;
    }
    if (now >= socket->pinged_at + 2 * quiet)
        give_up(socket, KILN_ERROR_UNAVAILABLE, "the server has been silent for %g s",
                (double)socket->silence_timeout_us / G_USEC_PER_SEC);
    return socket->pinged_at + 2 * quiet;
}

bool websocket_receive(WebSocket *socket, int timeout_ms, GBytes **message, GError **error)
{
    int64_t now = g_get_monotonic_time();
    int64_t deadline = timeout_ms < 0 ? INT64_MAX : now + (int64_t)timeout_ms * 1000;
    while (socket->incoming.length == 0 && !socket->failure) {
        int64_t next_check = keep_alive(socket, now);
        if (socket->connection && (socket->ping_due || socket->outgoing.length > 0))
            lws_callback_on_writable(socket->connection);
        service(socket, socket->woken ? now : MIN(deadline, next_check));
        now = g_get_monotonic_time();
        if (atomic_exchange(&socket->woken, false) || now >= deadline)
            break;
    }
    *message = NULL;
    if (socket->cancelled)
        return fail_with(error, KILN_ERROR_CANCELLED, "%s: cancelled", socket->target.name);
    *message = g_queue_pop_head(&socket->incoming);
    return *message || is_healthy(socket, error);
}

void websocket_wake(WebSocket *socket)
{
    socket->woken = true;
    lws_cancel_service(socket->context);
}

void websocket_cancel(WebSocket *socket)
{
    socket->cancelled = true;
    lws_cancel_service(socket->context);
}
