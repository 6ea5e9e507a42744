#include "lib/net/server/http_server.h"

#include <unistd.h>

#include "lib/net/server/http_intake.h"
#include "lib/net/server/http_response.h"
#include "lib/net/server/http_upgrade.h"
#include "lib/net/server/listener.h"
#include "lib/net/server/seats.h"
#include "lib/net/server/tls_identity.h"

#define IDLE_SECONDS 60
#define HEADER_MEMORY_BYTES (64 * 1024)
#define ADMITTING_THREADS 8
/* A client that is cut off while it sends seldom sees the answer, so this much of a refused body
 * is read first. */
#define MAX_DISCARDED_BYTES (512 << 20)
#define SLIGHT_BODY_BYTES (64 << 10)

struct HttpServer {
    HttpServerOptions options;
    char *address;
    TlsIdentity *identity; /* NULL without TLS */
    struct MHD_Daemon *daemon;
    WsHub *hub;
    TlsBridge *bridge; /* NULL without TLS */
    GThreadPool *probing, *admitting;

    GMutex lock; /* held to hand a request to a pool, and to start stopping */
    HttpLoad load;
    Seats *seats;
};

typedef struct {
    Guest *guest;
    TlsCertificate *certificate; /* NULL without TLS */
} Connection;

/* To a pool, or with NULL to the scheduler. False, with the request refused, once stopping. */
static bool enqueue(HttpServer *server, HttpRequest *request, GThreadPool *pool)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
    if (server->load.stopping) {
        http_refuse(request, KILN_ERROR_UNAVAILABLE, "the server is stopping; try again");
        return false;
    }
    MHD_suspend_connection(request->connection);
    if (pool)
        g_thread_pool_push(pool, request, NULL);
    else
        ticket_await_turn(request->ticket);
    return true;
}

static void run_probe(void *item, void *data)
{
    HttpRequest *request = item;
    HttpServer *server = data;
    probes_answer(&server->options.probes, server->options.admit ? &server->load : NULL, request);
    MHD_resume_connection(request->connection);
}

static void take_seat(HttpRequest *request)
{
    const Connection *connection =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
            ->socket_context;
    g_autoptr(GError) error = NULL;
    if (!guest_seat(connection->guest, request->caller, &error) ||
        guest_is_one_of_many(connection->guest))
        http_add_header(request, "Connection", "close");
    if (error) {
        request->service = NULL;
        http_respond_error(request, error);
    }
}

static void run_admission(void *item, void *data)
{
    HttpRequest *request = item;
    HttpServer *server = data;
    server->options.admit(request, server->options.data);
    if (!request->status)
        take_seat(request);
    if (request->service)
        http_request_hand_over(request, server->hub, server->bridge);
    else if (request->status)
        MHD_resume_connection(request->connection);
    else if (request->has_body)
        ticket_await_body(request->ticket, http_request_declared_bytes(request));
    else
        ticket_await_turn(request->ticket);
}

static void send_body(void *request)
{
    MHD_resume_connection(((HttpRequest *)request)->connection);
}

static void refuse_turn(void *item, const GError *error)
{
    HttpRequest *request = item;
    http_respond_error(request, error);
    MHD_resume_connection(request->connection);
}

static void run_handler(void *item)
{
    HttpRequest *request = http_request_ref(item);
    request->on_worker = true;
    request->lasting_headers = request->headers->len;
    request->body = g_byte_array_free_to_bytes(g_steal_pointer(&request->received));
    if (http_request_cancelled(request))
        http_refuse(request, KILN_ERROR_CANCELLED, "the request was cancelled");
    else
        request->handler(request, request->data);
    request->load->abandoned += request->cancelled;
    http_request_drop_body(request);
    ticket_hold_answer(request->ticket,
                       request->pipe ? HTTP_PIPE_BYTES : g_bytes_get_size(request->answer));
    if (!request->pipe)
        MHD_resume_connection(request->connection);
    http_request_unref(request);
}

/* True when a worker has the request; otherwise it has been refused. */
static bool admit(HttpServer *server, HttpRequest *request)
{
    request->admitted = true;
    if (request->status)
        return false;
    if (probes_match(request->path))
        return enqueue(server, request, server->probing);

    if (!server->options.admit) {
        http_refuse(request, KILN_ERROR_NOT_FOUND, "only /healthz, /readyz and /metrics are here");
        return false;
    }
    return enqueue(server, request, server->admitting);
}

/* The headers of a request with a body are in, and none of the body is. */
static enum MHD_Result before_body(HttpServer *server, HttpRequest *request)
{
    if (!request->admitted && admit(server, request))
        return MHD_YES;
    request->body_started = true;
    bool skip_body = http_request_header(request, "Expect") ||
                     http_request_declared_bytes(request) > MAX_DISCARDED_BYTES;
    return request->status && skip_body ? http_response_queue(request) : MHD_YES;
}

static enum MHD_Result during_body(HttpRequest *request, const char *bytes, size_t length)
{
    /* libmicrohttpd misses a hang-up that came with the last bytes, and the body would keep its
     * room until the connection is idle. */
    if (MAX(http_request_declared_bytes(request), request->held_bytes) > SLIGHT_BODY_BYTES &&
        !request->status && http_request_hung_up(request))
        return MHD_NO;
    if (request->status)
        request->discarded_bytes += length;
    else
        http_request_take(request, bytes, length);
    return request->discarded_bytes > MAX_DISCARDED_BYTES ? MHD_NO : MHD_YES;
}

static enum MHD_Result after_body(HttpServer *server, HttpRequest *request)
{
    if (request->service)
        return MHD_NO;
    bool handed_off = !request->admitted ? admit(server, request)
                                         : !request->status && enqueue(server, request, NULL);
    return handed_off ? MHD_YES : http_response_queue(request);
}

/* libmicrohttpd calls this for the headers, for each piece of the body and for the end, and
 * repeats a call during which the connection was suspended. An answer queued before the end closes
 * the connection. */
static enum MHD_Result on_request(void *data, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *bytes,
                                  size_t *length, void **state)
{
    HttpServer *server = data;
    HttpRequest *request = *state;
    if (!request) {
        *state = request = http_request_new(&server->load, connection, method, path);
        request->lacks_chunks = g_str_equal(version, MHD_HTTP_VERSION_1_0);
        if (!request->has_body)
            return MHD_YES;
    }
    if (*length) {
        size_t taken = *length;
        *length = 0;
        return during_body(request, bytes, taken);
    }
    return request->has_body && !request->body_started ? before_body(server, request)
                                                       : after_body(server, request);
}

static void on_completed(void *server, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code)
{
    HttpRequest *request = g_steal_pointer(state);
    if (request && request->pipe)
        http_pipe_close(request->pipe);
    if (request)
        http_request_unref(request);
}

static void on_connection(void *data, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode code)
{
    HttpServer *server = data;
    if (code != MHD_CONNECTION_NOTIFY_STARTED) {
        g_autofree Connection *closed = g_steal_pointer(state);
        server->load.connections--;
        guest_free(closed->guest);
        g_clear_pointer(&closed->certificate, tls_certificate_release);
        return;
    }
    server->load.connections++;
    int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    Connection *opened = *state = g_new0(Connection, 1);
    opened->guest = guest_new(server->seats, socket);
    if (server->identity)
        opened->certificate = tls_identity_lend(
            server->identity,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session);
}

/* libmicrohttpd wants a certificate or this. It is never called, as on_connection gives each
 * session other credentials. */
static int no_certificate(void)
{
    return -1;
}

static bool start_daemon(HttpServer *server, GError **error)
{
    const HttpServerOptions *options = &server->options;
    bool tls = options->tls_cert_file;
    if (tls && !(server->identity =
                     tls_identity_new(options->tls_cert_file, options->tls_key_file, error)))
        return false;
    int listener = listener_open(options->listen, error);
    if (listener < 0)
        return false;
    server->address = listener_address(listener);

    struct MHD_OptionItem settings[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener},
        {MHD_OPTION_CONNECTION_LIMIT, options->max_connections + SPARE_CONNECTIONS},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, HEADER_MEMORY_BYTES},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_completed, server},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, server},
        {tls ? MHD_OPTION_HTTPS_CERT_CALLBACK : MHD_OPTION_END, 0, no_certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END},
    };
    unsigned flags =
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME | (tls ? MHD_USE_TLS : 0);
    server->bridge = tls ? tls_bridge_start() : NULL;
    server->daemon = MHD_start_daemon(flags, 0, NULL, NULL, on_request, server, MHD_OPTION_ARRAY,
                                      settings, MHD_OPTION_END);
    if (server->daemon)
        return true;
    return fail_with(error, KILN_ERROR_FAILED, "cannot serve HTTP on %s", server->address);
}

HttpServer *http_server_start(const HttpServerOptions *options, GError **error)
{
    g_autoptr(HttpServer) server = g_new0(HttpServer, 1);
    server->options = *options;
    server->load.memory = options->memory;
    server->seats = seats_new(options->max_connections);
    server->probing = g_thread_pool_new(run_probe, server, 1, TRUE, NULL);
    if (options->admit) {
        server->admitting = g_thread_pool_new(run_admission, server, ADMITTING_THREADS, TRUE, NULL);
        server->load.scheduler = scheduler_new(
            &(SchedulerOptions){options->workers, options->max_queued, options->max_buffered_bytes,
                                run_handler, send_body, refuse_turn});
        server->hub = ws_hub_start(options->ping_seconds, error);
        if (!server->hub)
            return NULL;
    }
    return start_daemon(server, error) ? g_steal_pointer(&server) : NULL;
}

HttpServer *http_server_start_probes(const char *listen, Probes probes, GError **error)
{
    HttpServerOptions options = {.listen = listen, .probes = probes, .max_connections = 64};
    return http_server_start(&options, error);
}

const char *http_server_address(const HttpServer *server)
{
    return server->address;
}

bool http_server_renew_certificate(HttpServer *server)
{
    return server->identity && tls_identity_renew(server->identity);
}

void http_server_free(HttpServer *server)
{
    g_mutex_lock(&server->lock);
    server->load.stopping = true;
    g_mutex_unlock(&server->lock);

    /* libmicrohttpd can stop only once no connection is suspended. */
    GThreadPool *pools[] = {server->probing, server->admitting};
    for (size_t i = 0; i < G_N_ELEMENTS(pools); i++)
        if (pools[i])
            g_thread_pool_free(pools[i], FALSE, TRUE);
    if (server->load.scheduler)
        scheduler_stop(server->load.scheduler);
    if (server->hub)
        ws_hub_stop(server->hub);
    g_clear_pointer(&server->bridge, tls_bridge_free);
    g_clear_pointer(&server->daemon, MHD_stop_daemon);
    g_clear_pointer(&server->hub, ws_hub_free);
    g_clear_pointer(&server->load.scheduler, scheduler_free);
    seats_free(server->seats);
    g_free(server->address);
    g_clear_pointer(&server->identity, tls_identity_free);
    g_free(server);
}
