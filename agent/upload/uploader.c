#include "agent/upload/uploader.h"

#include "lib/base/backoff.h"
#include "lib/base/metrics.h"
#include "lib/base/token.h"
#include "lib/net/websocket_client.h"

#define MAX_QUEUED_BYTES (256 << 10)
#define WELCOME_TIMEOUT_SECONDS 4
#define ACK_TIMEOUT_SECONDS 60

struct Uploader {
    char *url, *token, *token_file, *ca_file;
    bool must_connect;
    GThread *thread;

    GMutex lock; /* of all below */
    GCond changed;
    Stream *stream;
    WebSocket *socket; /* the thread's; others may only wake or cancel it */
    GError *problem;   /* why the last connection ended, until one works */
    uint64_t connections;
    bool connected;
    bool drained; /* nothing is left to send or to acknowledge */
    bool hurry;   /* skip the present delay between connections */
    bool stopping;
};

static WebSocket *prepare_socket(const Uploader *uploader, GError **error)
{
    g_autofree char *token = uploader->token_file ? token_read_file(uploader->token_file, error)
                                                  : g_strdup(uploader->token);
    if (uploader->token_file && !token)
        return NULL;
    g_autofree char *header = token ? g_strconcat("X-Kiln-Token: ", token, NULL) : NULL;
    WebSocketOptions options = {
        .url = uploader->url,
        .path = "/api/v1/agent",
        .headers = (const char *[]){header, NULL},
        .proxy = "",
        .tls.ca_file = uploader->ca_file,
        .max_message_bytes = 1 << 20,
    };
    return websocket_new(&options, error);
}

/* Gives the stream a reply, if there is one, and queues what it has to send. Returns how many
 * seconds the collector may take to say something, 0 for no limit, or -1 to end the connection. */
static int exchange(Uploader *uploader, GBytes *reply, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&uploader->lock);
    Stream *stream = uploader->stream;
    if ((reply && !stream_receive(stream, reply, error)) || stream_needs_new_connection(stream))
        return -1;

    while (websocket_queued_bytes(uploader->socket) < MAX_QUEUED_BYTES) {
        g_autoptr(GBytes) message = stream_next_message(stream);
        if (!message)
            break;
        websocket_send_binary(uploader->socket, message);
    }
    if (!stream_is_welcome(stream))
        return WELCOME_TIMEOUT_SECONDS;

    /* A collector with a full disk welcomes and then refuses: only an answer to a window, or having
     * none to send, shows that the trouble is over. */
    bool waiting = stream_stats(stream).windows_waiting > 0;
    if (uploader->problem && (!waiting || (reply && uploader->connected))) {
        g_message("connected to the collector");
        g_clear_error(&uploader->problem);
    }
    uploader->connected = true;
    uploader->drained = !waiting && websocket_queued_bytes(uploader->socket) == 0;
    g_cond_broadcast(&uploader->changed);
    return waiting ? ACK_TIMEOUT_SECONDS : 0;
}

/* Returns when the connection is over; with no error, if the stream just needs another. */
static void converse(Uploader *uploader, WebSocket *socket, GError **error)
{
    g_autoptr(GBytes) reply = NULL;
    int64_t waiting_since = g_get_monotonic_time();
    for (;;) {
        int patience = exchange(uploader, reply, error);
        if (patience < 0)
            return;
        int64_t now = g_get_monotonic_time();
        if (reply || patience == 0)
            waiting_since = now;
        if (now - waiting_since > (int64_t)patience * G_USEC_PER_SEC) {
            fail_with(error, KILN_ERROR_UNAVAILABLE, "the collector has not answered for %d s",
                      patience);
            return;
        }
        g_clear_pointer(&reply, g_bytes_unref);
        if (!websocket_receive(socket, patience ? 500 : 5000, &reply, error))
            return;
    }
}

static void use_socket(Uploader *uploader, WebSocket *socket)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&uploader->lock);
    uploader->socket = socket;
    uploader->connected = false;
    if (!socket)
        return;
    uploader->connections++;
    stream_connected(uploader->stream);
    if (uploader->stopping)
        websocket_cancel(socket);
}

static void run_connection(Uploader *uploader, GError **error)
{
    g_autoptr(WebSocket) socket = prepare_socket(uploader, error);
    if (!socket)
        return;
    use_socket(uploader, socket);
    if (websocket_connect(socket, error))
        converse(uploader, socket, error);
    use_socket(uploader, NULL);
}

static const char *next_step(const GError *error)
{
    if (error->code == KILN_ERROR_UNAUTHENTICATED)
        return "give a valid token with --token-file";
    if (error->code == KILN_ERROR_DENIED)
        return "the token's user needs `create` on profiles/agent";
    if (error->code == KILN_ERROR_CONFLICT)
        return "upgrade the older of the two";
    return "check that the collector is running, and the URL in --collector";
}

static void note_problem(Uploader *uploader, const GError *error)
{
    GError *problem =
        g_error_new(KILN_ERROR, error->code, "%s; %s", error->message, next_step(error));
    bool reported_by_caller = uploader->must_connect && uploader->connections <= 1 &&
                              !stream_is_welcome(uploader->stream);
    if (!reported_by_caller &&
        !(uploader->problem && g_str_equal(uploader->problem->message, problem->message)))
        g_warning("%s (profiles are kept for up to %d minutes)", problem->message,
                  STREAM_BUFFER_SECONDS / 60);
    g_clear_error(&uploader->problem);
    uploader->problem = problem;
    g_cond_broadcast(&uploader->changed);
}

/* Returns false when it is time to stop. */
static bool pause_after(Uploader *uploader, const GError *error, Backoff *backoff)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&uploader->lock);
    if (uploader->stopping || !error)
        return !uploader->stopping;
    if (!uploader->problem)
        backoff->failures = 0;
    note_problem(uploader, error);

    int64_t until = g_get_monotonic_time() + (int64_t)backoff_next_ms(backoff) * 1000;
    while (!uploader->stopping && !uploader->hurry &&
           g_cond_wait_until(&uploader->changed, &uploader->lock, until))
        ;
    if (uploader->hurry)
        backoff->failures = 0;
    uploader->hurry = false;
    return !uploader->stopping;
}

static void *run(void *data)
{
    Backoff backoff = {.first_ms = 250, .max_ms = 5000};
    for (;;) {
        g_autoptr(GError) error = NULL;
        run_connection(data, &error);
        if (!pause_after(data, error, &backoff))
            return NULL;
    }
}

Uploader *uploader_new(const UploaderOptions *options, GError **error)
{
    g_autoptr(Uploader) uploader = g_new0(Uploader, 1);
    uploader->url = g_strdup(options->url);
    uploader->token = g_strdup(options->token);
    uploader->token_file = g_strdup(options->token_file);
    uploader->ca_file = g_strdup(options->ca_file);
    uploader->must_connect = options->must_connect;
    uploader->stream = stream_new(&(StreamOptions){.node = options->node});
    g_mutex_init(&uploader->lock);
    g_cond_init(&uploader->changed);

    g_autoptr(WebSocket) trial = prepare_socket(uploader, error);
    if (!trial)
        return NULL;
    uploader->thread = g_thread_new("upload", run, uploader);
    return g_steal_pointer(&uploader);
}

void uploader_free(Uploader *uploader)
{
    if (!uploader)
        return;
    g_mutex_lock(&uploader->lock);
    uploader->stopping = true;
    if (uploader->socket)
        websocket_cancel(uploader->socket);
    g_cond_broadcast(&uploader->changed);
    g_mutex_unlock(&uploader->lock);
    if (uploader->thread)
        g_thread_join(uploader->thread);

    g_mutex_clear(&uploader->lock);
    g_cond_clear(&uploader->changed);
    g_clear_error(&uploader->problem);
    stream_free(uploader->stream);
    g_free(uploader->url);
    g_free(uploader->token);
    g_free(uploader->token_file);
    g_free(uploader->ca_file);
    g_free(uploader);
}

bool uploader_wait_for_welcome(Uploader *uploader, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&uploader->lock);
    while (!uploader->connected && !uploader->problem)
        g_cond_wait(&uploader->changed, &uploader->lock);
    if (!uploader->connected)
        g_propagate_error(error, g_error_copy(uploader->problem));
    return uploader->connected;
}

static void notify(Uploader *uploader)
{
    uploader->drained = false;
    if (uploader->socket)
        websocket_wake(uploader->socket);
}

void uploader_add(Uploader *uploader, int64_t second, const GPtrArray *profiles,
                  uint64_t samples_dropped)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&uploader->lock);
    stream_add(uploader->stream, second, profiles, samples_dropped);
    notify(uploader);
}

void uploader_set_status(Uploader *uploader, const json_t *status)
{
    g_autofree char *text = json_to_text(status);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&uploader->lock);
    stream_set_status(uploader->stream, text);
    notify(uploader);
}

void uploader_end(Uploader *uploader)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&uploader->lock);
    stream_end(uploader->stream);
}

bool uploader_finish(Uploader *uploader, int64_t timeout, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&uploader->lock);
    stream_seal(uploader->stream);
    notify(uploader);
    uploader->hurry = true;
    g_cond_broadcast(&uploader->changed);

    int64_t until = g_get_monotonic_time() + timeout / 1000;
    while (!uploader->drained && g_cond_wait_until(&uploader->changed, &uploader->lock, until))
        ;
    unsigned lost = stream_stats(uploader->stream).windows_waiting;
    return lost == 0 ||
           fail_with(error, KILN_ERROR_UNAVAILABLE,
                     "the collector has not acknowledged up to %u s of profiles: %s",
                     lost * WINDOW_SECONDS,
                     uploader->problem ? uploader->problem->message : "it did not answer in time");
}

json_t *uploader_status(Uploader *uploader)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&uploader->lock);
    StreamStats stats = stream_stats(uploader->stream);
    json_int_t dropped = stats.windows_overflowed + stats.windows_refused;
    return json_pack("{sb so? sI sI sI}", "connected", uploader->connected, "problem",
                     uploader->problem ? json_text(uploader->problem->message) : NULL,
                     "windows_waiting", (json_int_t)stats.windows_waiting, "windows_dropped",
                     dropped, "buffered_bytes", (json_int_t)stats.buffered_bytes);
}

void uploader_write_metrics(Uploader *uploader, GString *out)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&uploader->lock);
    StreamStats stats = stream_stats(uploader->stream);
    metrics_gauge(out, "kiln_agent_connected", "Whether the collector's stream is open.",
                  uploader->connected);
    metrics_counter(out, "kiln_agent_connections_total", "Attempts to connect to the collector.",
                    uploader->connections);
    metrics_counter(out, "kiln_agent_sent_bytes_total", "Bytes of messages to the collector.",
                    stats.bytes_sent);
    metrics_counter(out, "kiln_agent_epochs_total", "Stack tables started.", stats.epochs);
    metrics_gauge(out, "kiln_agent_buffered_bytes", "Memory held by the stream's buffer.",
                  stats.buffered_bytes);
    metrics_gauge(out, "kiln_agent_windows_waiting",
                  "Finished 10 s windows with no acknowledgement yet.", stats.windows_waiting);
    metrics_counter(out, "kiln_agent_windows_acknowledged_total", "Windows stored durably.",
                    stats.windows_acknowledged);

    const char *dropped = "kiln_agent_windows_dropped_total";
    metrics_family(out, dropped, "counter", "Windows that were lost: buffer_full or refused.");
    metrics_labelled(out, dropped, "reason", "buffer_full", stats.windows_overflowed);
    metrics_labelled(out, dropped, "reason", "refused", stats.windows_refused);
}
