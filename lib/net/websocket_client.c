/* libcurl only connects, and then carries bytes: its own WebSockets are left out of most builds. */
#include "lib/net/websocket_client.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdint.h>
#include <unistd.h>

#include "lib/net/websocket_frames.h"
#include "lib/net/websocket_handshake.h"

#define READ_BYTES 16384 /* a TLS record */
#define END_OF_HEAD "\r\n\r\n"

struct WebSocket {
    WebSocketHandshake handshake;
    int64_t connect_timeout_us, silence_timeout_us;

    CURLM *session; /* owns the connection */
    curl_socket_t descriptor;
    GString *head; /* of the answer to the handshake */
    bool established, server_closed;
    GError *failure; /* the first one; it ends the connection */

    FrameReader *reader;
    GQueue incoming;
    GBytes *writing; /* of which `written` bytes have gone */
    size_t written;
    GBytes *ping, *pong; /* these pass the queue */
    GQueue outgoing;
    size_t queued_bytes;
    int64_t heard_at, pinged_at;

    int wake_pipe[2];
    atomic_bool woken, cancelled;
};

/* Takes `cause`. */
static void end_with(WebSocket *socket, GError *cause)
{
    if (socket->failure)
        g_error_free(cause);
    else
        g_propagate_prefixed_error(&socket->failure, cause, "%s: ", socket->handshake.name);
}

G_GNUC_PRINTF(3, 4)
static void give_up(WebSocket *socket, KilnErrorCode code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    end_with(socket, g_error_new_valist(KILN_ERROR, (int)code, format, arguments));
    va_end(arguments);
}

static bool is_healthy(const WebSocket *socket, GError **error)
{
    if (socket->failure)
        g_propagate_error(error, g_error_copy(socket->failure));
    return !socket->failure;
}

static void on_frame(FrameKind kind, GBytes *taken, void *data)
{
    WebSocket *socket = data;
    g_autoptr(GBytes) payload = taken;
    size_t size = 0;
    const char *bytes = g_bytes_get_data(payload, &size);
    if (kind == FRAME_CLOSE) {
        socket->server_closed = true;
        g_autofree char *reason = g_utf8_make_valid(size > 2 ? bytes + 2 : "", -1);
        give_up(socket, KILN_ERROR_UNAVAILABLE, "the server closed the connection%s%s",
                *reason ? ": " : "", reason);
    } else if (kind == FRAME_PING) {
        g_bytes_unref(socket->pong);
        socket->pong = websocket_frame_new(FRAME_PONG, bytes, size);
    } else if (kind != FRAME_PONG && !socket->failure) {
        g_queue_push_tail(&socket->incoming, g_steal_pointer(&payload));
    }
}

static int64_t us_or(unsigned ms, unsigned default_ms)
{
    return (int64_t)(ms ? ms : default_ms) * 1000;
}

static bool open_wake_pipe(int ends[2], GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (!g_unix_open_pipe(ends, FD_CLOEXEC, &cause))
        return fail_with(error, KILN_ERROR_FAILED, "cannot open a pipe: %s", cause->message);
    g_unix_set_fd_nonblocking(ends[0], true, NULL);
    g_unix_set_fd_nonblocking(ends[1], true, NULL);
    return true;
}

WebSocket *websocket_new(const WebSocketOptions *options, GError **error)
{
    g_autoptr(WebSocket) socket = g_new0(WebSocket, 1);
    socket->connect_timeout_us = us_or(options->connect_timeout_ms, 5000);
    socket->silence_timeout_us = us_or(options->silence_timeout_ms, 30000);
    socket->head = g_string_new("");
    socket->reader = frame_reader_new(options->max_message_bytes ?: 64 << 20, on_frame, socket);
    socket->wake_pipe[0] = socket->wake_pipe[1] = -1;
    /* Longer than ours, which also covers the upgrade. */
    unsigned curl_timeout_ms = socket->connect_timeout_us / 1000 + 60000;
    if (!websocket_handshake_init(&socket->handshake, options, curl_timeout_ms, error) ||
        !open_wake_pipe(socket->wake_pipe, error))
        return NULL;
    return g_steal_pointer(&socket);
}

static void free_frames(GQueue *queue)
{
    g_queue_clear_full(queue, (GDestroyNotify)g_bytes_unref);
}

/* A courtesy, so it does not wait. */
static void say_goodbye(WebSocket *socket)
{
    static const guint8 normal_closure[] = {1000 / 256, 1000 % 256};
    g_autoptr(GBytes) frame = websocket_frame_new(FRAME_CLOSE, normal_closure, 2);
    curl_easy_send(socket->handshake.transport->easy, g_bytes_get_data(frame, NULL),
                   g_bytes_get_size(frame), &socket->written);
}

void websocket_free(WebSocket *socket)
{
    if (!socket)
        return;
    if (socket->established && !socket->writing && (socket->server_closed || !socket->failure))
        say_goodbye(socket);
    if (socket->session) {
        curl_multi_remove_handle(socket->session, socket->handshake.transport->easy);
        curl_multi_cleanup(socket->session);
    }
    websocket_handshake_clear(&socket->handshake);
    g_string_free(socket->head, true);
    g_clear_error(&socket->failure);
    frame_reader_free(socket->reader);
    free_frames(&socket->incoming);
    free_frames(&socket->outgoing);
    g_bytes_unref(socket->writing);
    g_bytes_unref(socket->ping);
    g_bytes_unref(socket->pong);
    for (int i = 0; i < 2 && socket->wake_pipe[i] >= 0; i++)
        close(socket->wake_pipe[i]);
    g_free(socket);
}

static bool take_frames(WebSocket *socket, const char *bytes, size_t size, GError **error)
{
    socket->heard_at = g_get_monotonic_time();
    return frame_reader_feed(socket->reader, (const guint8 *)bytes, size, error);
}

static bool take_head(WebSocket *socket, const char *bytes, size_t size, GError **error)
{
    GString *head = g_string_append_len(socket->head, bytes, (gssize)size);
    char *end = strstr(head->str, END_OF_HEAD);
    if (!end)
        return head->len <= WEBSOCKET_MAX_HEADER_BYTES ||
               fail_with(error, KILN_ERROR_LIMIT, "the answer's headers are over %d bytes",
                         WEBSOCKET_MAX_HEADER_BYTES);
    *end = '\0';
    const char *rest = end + strlen(END_OF_HEAD);
    socket->established = websocket_handshake_check(&socket->handshake, head->str, error);
    return socket->established && take_frames(socket, rest, head->str + head->len - rest, error);
}

static void lose(WebSocket *socket)
{
    give_up(socket, KILN_ERROR_UNAVAILABLE, "%s",
            socket->established ? "the connection was lost" : "cannot connect: the server hung up");
}

/* Whether anything came. Only after false may one poll: TLS can hold bytes that it has read. */
static bool read_some(WebSocket *socket)
{
    char bytes[READ_BYTES];
    size_t size = 0;
    GError *cause = NULL;
    CURLcode result = curl_easy_recv(socket->handshake.transport->easy, bytes, sizeof bytes, &size);
    if (result == CURLE_AGAIN)
        return false;
    if (result != CURLE_OK || size == 0)
        lose(socket);
    else if (!(socket->established ? take_frames : take_head)(socket, bytes, size, &cause))
        end_with(socket, cause);
    return true;
}

static GBytes *next_frame(WebSocket *socket)
{
    if (socket->pong || socket->ping)
        return g_steal_pointer(&socket->pong) ?: g_steal_pointer(&socket->ping);
    GBytes *frame = socket->established ? g_queue_pop_head(&socket->outgoing) : NULL;
    if (frame) {
        socket->queued_bytes -= g_bytes_get_size(frame);
        if (socket->outgoing.length == 0)
            socket->woken = true;
    }
    return frame;
}

/* Until nothing is left, or the connection takes no more. */
static void write_all(WebSocket *socket)
{
    while (!socket->failure && (socket->writing || (socket->writing = next_frame(socket)))) {
        size_t size = 0, sent = 0;
        const char *bytes = g_bytes_get_data(socket->writing, &size);
        CURLcode result = curl_easy_send(socket->handshake.transport->easy, bytes + socket->written,
                                         size - socket->written, &sent);
        if (result == CURLE_AGAIN)
            return;
        if (result != CURLE_OK) {
            /* The server may have said why. */
            while (!socket->failure && read_some(socket))
                ;
            lose(socket);
        } else if ((socket->written += sent) == size) {
            g_clear_pointer(&socket->writing, g_bytes_unref);
            socket->written = 0;
        }
    }
}

static int ms_until(int64_t deadline)
{
    int64_t left = deadline - g_get_monotonic_time();
    return (int)CLAMP(left / 1000 + 1, 0, G_MAXINT);
}

static void drain_wake_pipe(WebSocket *socket)
{
    for (char bytes[64]; read(socket->wake_pipe[0], bytes, sizeof bytes) > 0;)
        ;
}

static void wait_until(WebSocket *socket, int64_t deadline)
{
    struct pollfd events[] = {{socket->descriptor, POLLIN | (socket->writing ? POLLOUT : 0)},
                              {socket->wake_pipe[0], POLLIN}};
    if (poll(events, G_N_ELEMENTS(events), ms_until(deadline)) > 0 && events[1].revents)
        drain_wake_pipe(socket);
}

static bool may_go_on_connecting(WebSocket *socket, int64_t deadline)
{
    if (socket->cancelled)
        give_up(socket, KILN_ERROR_CANCELLED, "cancelled");
    else if (g_get_monotonic_time() >= deadline)
        give_up(socket, KILN_ERROR_UNAVAILABLE, "cannot connect: no answer in %g s",
                (double)socket->connect_timeout_us / G_USEC_PER_SEC);
    return !socket->failure;
}

/* Up to the point where the first byte can go to the server. */
static void dial(WebSocket *socket, int64_t deadline)
{
    const Transport *transport = socket->handshake.transport;
    curl_easy_setopt(transport->easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(transport->easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
    socket->session = curl_multi_init();
    curl_multi_add_handle(socket->session, transport->easy);
    while (may_go_on_connecting(socket, deadline)) {
        int count = 0;
        curl_multi_perform(socket->session, &count);
        const CURLMsg *done = curl_multi_info_read(socket->session, &count);
        if (done && done->data.result == CURLE_OK) {
            curl_easy_getinfo(transport->easy, CURLINFO_ACTIVESOCKET, &socket->descriptor);
            return;
        }
        if (done) {
            GError *cause = NULL;
            transport_fail(transport, done->data.result, &cause);
            end_with(socket, cause);
            return;
        }
        struct curl_waitfd wake = {.fd = socket->wake_pipe[0], .events = CURL_WAIT_POLLIN};
        curl_multi_poll(socket->session, &wake, 1, ms_until(deadline), NULL);
        drain_wake_pipe(socket);
    }
}

bool websocket_connect(WebSocket *socket, GError **error)
{
    int64_t deadline = g_get_monotonic_time() + socket->connect_timeout_us;
    dial(socket, deadline);
    socket->writing = g_bytes_ref(socket->handshake.request);
    while (!socket->established && may_go_on_connecting(socket, deadline)) {
        write_all(socket);
        if (!socket->failure && !read_some(socket))
            wait_until(socket, deadline);
    }
    /* A server that answers and closes at once still has its messages read. */
    return socket->established || is_healthy(socket, error);
}

static void enqueue(WebSocket *socket, FrameKind kind, const void *data, size_t size)
{
    GBytes *frame = websocket_frame_new(kind, data, size);
    g_queue_push_tail(&socket->outgoing, frame);
    socket->queued_bytes += g_bytes_get_size(frame);
}

void websocket_send_text(WebSocket *socket, const char *text)
{
    enqueue(socket, FRAME_TEXT, text, strlen(text));
}

void websocket_send_binary(WebSocket *socket, GBytes *message)
{
    enqueue(socket, FRAME_BINARY, g_bytes_get_data(message, NULL), g_bytes_get_size(message));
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
        socket->ping = socket->ping ?: websocket_frame_new(FRAME_PING, "", 0);
        socket->pinged_at = now;
    }
    if (now >= socket->pinged_at + 2 * quiet)
        give_up(socket, KILN_ERROR_UNAVAILABLE, "the server has been silent for %g s",
                (double)socket->silence_timeout_us / G_USEC_PER_SEC);
    return socket->pinged_at + 2 * quiet;
}

static bool has_outcome(const WebSocket *socket)
{
    return socket->incoming.length > 0 || socket->failure || socket->cancelled;
}

bool websocket_receive(WebSocket *socket, int timeout_ms, GBytes **message, GError **error)
{
    int64_t now = g_get_monotonic_time();
    int64_t deadline = timeout_ms < 0 ? INT64_MAX : now + (int64_t)timeout_ms * 1000;
    while (!has_outcome(socket)) {
        bool heard = read_some(socket);
        now = g_get_monotonic_time();
        int64_t next_check = keep_alive(socket, now);
        write_all(socket);
        if (atomic_exchange(&socket->woken, false) || now >= deadline)
            break;
        if (!heard && !has_outcome(socket))
            wait_until(socket, MIN(deadline, next_check));
    }
    *message = NULL;
    if (socket->cancelled)
        return fail_with(error, KILN_ERROR_CANCELLED, "%s: cancelled", socket->handshake.name);
    *message = g_queue_pop_head(&socket->incoming);
    return *message || is_healthy(socket, error);
}

static void interrupt(WebSocket *socket)
{
    int saved = errno;
    /* It fails only if the pipe is full, and so readable. */
    G_GNUC_UNUSED ssize_t written = write(socket->wake_pipe[1], "", 1);
    errno = saved;
}

void websocket_wake(WebSocket *socket)
{
    socket->woken = true;
    interrupt(socket);
}

void websocket_cancel(WebSocket *socket)
{
    socket->cancelled = true;
    interrupt(socket);
}
