#include "lib/net/server/http_response.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "lib/base/gzip.h"
#include "lib/base/json_writer.h"
#include "lib/base/reserve.h"

#define MIN_GZIP_BYTES 1024
#define GZIP_LEVEL 1
/* What the kernel holds for a client counts toward a container's memory too. */
#define MAX_UNSENT_BYTES (256 * 1024)

static const struct {
    const char *name;
    unsigned status;
} ERRORS[] = {
    [KILN_ERROR_FAILED] = {"failed", 500},
    [KILN_ERROR_USAGE] = {"usage", 400},
    [KILN_ERROR_INVALID] = {"invalid", 422},
    [KILN_ERROR_NOT_FOUND] = {"not_found", 404},
    [KILN_ERROR_CONFLICT] = {"conflict", 409},
    [KILN_ERROR_UNAUTHENTICATED] = {"unauthenticated", 401},
    [KILN_ERROR_DENIED] = {"denied", 403},
    [KILN_ERROR_LIMIT] = {"limit", 413},
    [KILN_ERROR_UNAVAILABLE] = {"unavailable", 503},
    [KILN_ERROR_CANCELLED] = {"cancelled", 503},
};

static KilnErrorCode code_of(const GError *error)
{
    return error->domain == KILN_ERROR ? error->code : KILN_ERROR_FAILED;
}

json_t *http_error_json(const GError *error)
{
    return json_pack("{s:o, s:s}", "error", json_text(error->message), "code",
                     ERRORS[code_of(error)].name);
}

void http_add_header(HttpRequest *request, const char *name, const char *value)
{
    g_ptr_array_add(request->headers, g_strdup(name));
    g_ptr_array_add(request->headers, g_strdup(value));
}

static bool accepts_gzip(const HttpRequest *request)
{
    const char *accepted = http_request_header(request, "Accept-Encoding");
    const char *gzip = accepted ? strcasestr(accepted, "gzip") : NULL;
    if (!gzip)
        return false;
    const char *weight = strpbrk(gzip, "=,");
    return !weight || *weight == ',' || g_ascii_strtod(weight + 1, NULL) > 0;
}

/* Returns whether to compress a body that starts so. */
static bool begin(HttpRequest *request, unsigned status, const char *content_type, GBytes *start)
{
    http_add_header(request, "Content-Type", content_type);
    http_add_header(request, "X-Content-Type-Options", "nosniff");
    request->status = status;
    if (g_bytes_get_size(start) > MAX_UNSENT_BYTES)
        setsockopt(request->socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){MAX_UNSENT_BYTES},
                   sizeof(int));
    if (g_bytes_get_size(start) < MIN_GZIP_BYTES || gzip_recognize(start))
        return false;
    http_add_header(request, "Vary", "Accept-Encoding");
    if (!accepts_gzip(request))
        return false;
    http_add_header(request, "Content-Encoding", "gzip");
    return true;
}

static bool may_succeed(HttpRequest *request)
{
    const HttpMemory *memory = request->load->memory;
    if (!request->on_worker || !memory || memory->settle(NULL))
        return true;
    g_ptr_array_set_size(request->headers, (int)request->lasting_headers);
    return false;
}

static void respond_whole(HttpRequest *request, unsigned status, const char *content_type,
                          GBytes *body)
{
    if (status == MHD_HTTP_OK && !may_succeed(request))
        return;
    request->answer =
        begin(request, status, content_type, body)
            ? gzip_compress(g_bytes_get_data(body, NULL), g_bytes_get_size(body), GZIP_LEVEL)
            : g_bytes_ref(body);
}

/* An answer is gathered, and only one that outgrows a pipe goes through one. Where only a length
 * can tell the client a whole answer from one that was cut short, all of it is held first. */
typedef struct {
    HttpRequest *request;
    const char *content_type;
    bool needs_length;
    Sink gathered, out; /* `out` leads to the pipe or to `held` */
    GzipWriter *gzip;   /* into `out`, or NULL */
    GQueue held;        /* of GBytes */
    uint64_t held_bytes;
} Answer;

static bool is_stopping(void *request)
{
    return ((HttpRequest *)request)->load->stopping;
}

static bool is_in_the_way(void *data)
{
    HttpRequest *request = data;
    const HttpMemory *memory = request->load->memory;
    return (memory && memory->is_wanted()) || ticket_is_in_the_way(request->ticket);
}

static void open_pipe(HttpRequest *request, uint64_t length)
{
    request->pipe = http_pipe_new(request->connection, request->socket, length,
                                  (PipeWatch){is_stopping, is_in_the_way, request});
    MHD_resume_connection(request->connection);
}

static void end_pipe(HttpRequest *request, bool whole)
{
    request->cancelled = !whole;
    http_pipe_end(request->pipe, whole);
}

static bool hold_block(void *data, const char *bytes, size_t length)
{
    Answer *answer = data;
    if (http_request_cancelled(answer->request) || !memory_reserve(length, NULL))
        return false;
    if (length)
        g_queue_push_tail(&answer->held, g_bytes_new(bytes, length));
    answer->held_bytes += length;
    return true;
}

static bool pass_on(Answer *answer, const char *bytes, size_t length)
{
    return answer->gzip ? gzip_writer_take(answer->gzip, bytes, length)
                        : answer->out.take(answer->out.data, bytes, length);
}

static bool start_long(Answer *answer)
{
    HttpRequest *request = answer->request;
    if (!answer->needs_length && !may_succeed(request))
        return false;
    g_autoptr(GBytes) start = sink_steal_bytes(&answer->gathered);
    bool compresses = begin(request, MHD_HTTP_OK, answer->content_type, start);
    if (answer->needs_length) {
        answer->out = sink_new(hold_block, answer);
    } else {
        open_pipe(request, MHD_SIZE_UNKNOWN);
        answer->out = sink_new(http_pipe_write, request->pipe);
    }
    if (compresses)
        answer->gzip = gzip_writer_new(&answer->out, GZIP_LEVEL);
    return pass_on(answer, g_bytes_get_data(start, NULL), g_bytes_get_size(start));
}

static bool take_answer(void *data, const char *bytes, size_t length)
{
    Answer *answer = data;
    if (answer->out.take)
        return pass_on(answer, bytes, length);
    g_string_append_len(answer->gathered.text, bytes, (gssize)length);
    return !http_request_cancelled(answer->request) &&
           (answer->gathered.text->len <= HTTP_PIPE_BYTES || start_long(answer));
}

static void send_held(Answer *answer)
{
    HttpRequest *request = answer->request;
    open_pipe(request, answer->held_bytes);
    bool whole = true;
    while (whole && answer->held.length) {
        g_autoptr(GBytes) block = g_queue_pop_head(&answer->held);
        whole =
            http_pipe_write(request->pipe, g_bytes_get_data(block, NULL), g_bytes_get_size(block));
    }
    end_pipe(request, whole);
}

static void respond_from(Answer *answer, void (*write)(Sink *sink, void *data), void *data)
{
    HttpRequest *request = answer->request;
    unsigned headers = request->headers->len;
    answer->gathered = sink_new(NULL, NULL);
    g_auto(Sink) sink = sink_new(take_answer, answer);
    write(&sink, data);
    bool whole = sink_flush(&sink), is_long = answer->out.take != NULL;
    g_clear_pointer(&answer->gzip, gzip_writer_free);
    whole = sink_flush(&answer->out) && whole;
    sink_clear(&answer->out);

    g_autoptr(GBytes) body = is_long ? NULL : sink_steal_bytes(&answer->gathered);
    if (request->pipe) {
        end_pipe(request, whole);
    } else if (!whole) {
        g_ptr_array_set_size(request->headers, (int)headers);
        if (may_succeed(request))
            http_refuse(request, KILN_ERROR_CANCELLED, "the request was cancelled");
    } else if (!is_long) {
        respond_whole(request, MHD_HTTP_OK, answer->content_type, body);
    } else if (may_succeed(request)) {
        send_held(answer);
    }
    g_queue_clear_full(&answer->held, (GDestroyNotify)g_bytes_unref);
}

void http_respond_with(HttpRequest *request, const char *content_type,
                       void (*write)(Sink *sink, void *data), void *data)
{
    respond_from(&(Answer){request, content_type, request->lacks_chunks}, write, data);
}

void http_respond_with_archive(HttpRequest *request, const char *content_type,
                               void (*write)(Sink *sink, void *data), void *data)
{
    respond_from(&(Answer){request, content_type}, write, data);
}

static void write_bytes(Sink *sink, void *bytes)
{
    sink_write(sink, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

void http_respond(HttpRequest *request, unsigned status, const char *content_type, GBytes *body)
{
    if (request->on_worker && status == MHD_HTTP_OK && g_bytes_get_size(body) > HTTP_PIPE_BYTES)
        http_respond_with(request, content_type, write_bytes, body);
    else
        respond_whole(request, status, content_type, body);
}

static void write_json(Sink *sink, void *value)
{
    json_write(sink, value);
}

void http_respond_json(HttpRequest *request, unsigned status, const json_t *body)
{
    if (request->on_worker && status == MHD_HTTP_OK) {
        http_respond_with(request, "application/json", write_json, (void *)body);
        return;
    }
    char *text = json_to_text(body);
    g_autoptr(GBytes) bytes = g_bytes_new_take(text, strlen(text));
    respond_whole(request, status, "application/json", bytes);
}

void http_respond_error(HttpRequest *request, const GError *error)
{
    KilnErrorCode code = code_of(error);
    if (code == KILN_ERROR_UNAUTHENTICATED)
        http_add_header(request, "WWW-Authenticate", "Bearer");
    if (code == KILN_ERROR_UNAVAILABLE)
        http_add_header(request, "Retry-After", "1");
    g_autoptr(json_t) body = http_error_json(error);
    http_respond_json(request, ERRORS[code].status, body);
}

void http_refuse(HttpRequest *request, KilnErrorCode code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autoptr(GError) error = g_error_new_valist(KILN_ERROR, code, format, arguments);
    va_end(arguments);
    http_respond_error(request, error);
}

static struct MHD_Response *whole_response(GBytes *answer)
{
    return MHD_create_response_from_buffer_with_free_callback_cls(
        g_bytes_get_size(answer), (void *)g_bytes_get_data(answer, NULL),
        (MHD_ContentReaderFreeCallback)g_bytes_unref, answer);
}

enum MHD_Result http_response_queue(HttpRequest *request)
{
    struct MHD_Response *response = request->pipe
                                        ? http_pipe_response(request->pipe)
                                        : whole_response(g_steal_pointer(&request->answer));
    if (!response)
        return MHD_NO;
    for (unsigned i = 0; i < request->headers->len; i += 2)
        MHD_add_response_header(response, request->headers->pdata[i],
                                request->headers->pdata[i + 1]);
    request->load->answers[request->status / 100]++;
    enum MHD_Result result = MHD_queue_response(request->connection, request->status, response);
    MHD_destroy_response(response);
    return result;
}
