#include "lib/net/http_client.h"

#include "lib/net/transport.h"

#define MAX_IDLE_SESSIONS 16
#define MAX_STREAM_ERROR_BYTES ((size_t)1 << 20)

typedef struct curl_slist CurlList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CurlList, curl_slist_free_all)

/* A multi handle owns its open connections and serves one request at a time. Unlike
 * curl_easy_perform, it can wait for a cancellation as well. */
struct HttpClient {
    GAsyncQueue *idle_sessions;
};

typedef struct {
    const HttpClientRequest *request;
    const Transport *transport;
    GString *body;
    GHashTable *headers;
    size_t max_bytes;
    gint64 active_at_ms;
    curl_off_t uploaded;
    GError *error;
} Transfer;

static void session_free(void *session)
{
    curl_multi_cleanup(session);
}

HttpClient *http_client_new(void)
{
    HttpClient *client = g_new0(HttpClient, 1);
    client->idle_sessions = g_async_queue_new_full(session_free);
    return client;
}

void http_client_free(HttpClient *client)
{
    if (!client)
        return;
    g_async_queue_unref(client->idle_sessions);
    g_free(client);
}

static gint64 now_ms(void)
{
    return g_get_monotonic_time() / 1000;
}

static unsigned status_of(CURL *easy)
{
    long status = 0;
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t on_header(char *bytes, size_t one, size_t size, void *data)
{
    Transfer *transfer = data;
    transfer->active_at_ms = now_ms();
    g_autofree char *line = g_strndup(bytes, size);
    char *colon = strchr(line, ':');
    if (g_str_has_prefix(line, "HTTP/"))
        g_hash_table_remove_all(transfer->headers);
    else if (colon && g_hash_table_size(transfer->headers) < 256)
        g_hash_table_insert(transfer->headers, g_ascii_strdown(line, colon - line),
                            g_strdup(g_strstrip(colon + 1)));
    return size;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *data)
{
    Transfer *transfer = data;
    const HttpClientRequest *request = transfer->request;
    bool accepted = true;
    if (request->on_data && status_of(transfer->transport->easy) / 100 == 2) {
        accepted = request->on_data(bytes, size, request->data, &transfer->error);
    } else if (size > transfer->max_bytes - transfer->body->len) {
        g_autofree char *limit = g_format_size_full(transfer->max_bytes, G_FORMAT_SIZE_IEC_UNITS);
        accepted = fail_with(&transfer->error, KILN_ERROR_LIMIT,
                             "the response is larger than the limit of %s", limit);
    } else {
        g_string_append_len(transfer->body, bytes, (gssize)size);
    }
    transfer->active_at_ms = now_ms();
    return accepted ? size : 0;
}

static void set_method(CURL *easy, const HttpClientRequest *request)
{
    const char *const with_body[] = {"POST", "PUT", "PATCH", NULL};
    if (request->body || (request->method && g_strv_contains(with_body, request->method))) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body ? request->body : "");
    }
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    if (g_strcmp0(request->method, "HEAD") == 0)
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
}

static CurlList *header_list(const HttpClientRequest *request, const Transport *transport)
{
    CurlList *list = NULL;
    bool typed = false;
    for (const char *const *header = request->headers; header && *header; header++) {
        typed |= g_ascii_strncasecmp(*header, "Content-Type:", strlen("Content-Type:")) == 0;
        list = curl_slist_append(list, *header);
    }
    if (request->body && !typed)
        list = curl_slist_append(list, "Content-Type: application/octet-stream");
    if (request->tls.server_name) {
        g_autofree char *host = g_strconcat("Host: ", transport->authority, NULL);
        list = curl_slist_append(list, host);
    }
    return list;
}

static bool check_result(Transfer *transfer, CURLcode result)
{
    if (transfer->error || result == CURLE_OK)
        return !transfer->error;
    return transport_fail(transfer->transport, result, &transfer->error);
}

static bool run(Transfer *transfer, CURLM *session)
{
    const HttpClientRequest *request = transfer->request;
    unsigned idle_ms = request->idle_timeout_ms ?: HTTP_DEFAULT_IDLE_TIMEOUT_MS;
    struct curl_waitfd wake = {.fd = cancel_fd(request->cancel), .events = CURL_WAIT_POLLIN};
    int longest_wait_ms = request->abandoned ? 100 : G_MAXINT;
    while (!cancel_is_triggered(request->cancel) &&
           !(request->abandoned && request->abandoned(request->abandoned_data))) {
        int count = 0;
        CURLMcode problem = curl_multi_perform(session, &count);
        if (problem)
            return fail_with(&transfer->error, KILN_ERROR_FAILED, "%s",
                             curl_multi_strerror(problem));
        const CURLMsg *done = curl_multi_info_read(session, &count);
        if (done)
            return check_result(transfer, done->data.result);

        curl_off_t uploaded = 0;
        curl_easy_getinfo(transfer->transport->easy, CURLINFO_SIZE_UPLOAD_T, &uploaded);
        if (uploaded != transfer->uploaded)
            transfer->active_at_ms = now_ms();
        transfer->uploaded = uploaded;

        gint64 left = transfer->active_at_ms + idle_ms - now_ms();
        if (left <= 0)
            return fail_with(&transfer->error, KILN_ERROR_UNAVAILABLE,
                             "timed out: the server sent nothing for %g s", idle_ms / 1000.0);
        curl_multi_poll(session, &wake, request->cancel ? 1 : 0, (int)MIN(left, longest_wait_ms),
                        NULL);
    }
    return fail_with(&transfer->error, KILN_ERROR_CANCELLED, "cancelled");
}

static HttpResponse *perform(HttpClient *client, const HttpClientRequest *request,
                             const Transport *transport, GError **error)
{
    size_t default_max = request->on_data ? MAX_STREAM_ERROR_BYTES : HTTP_DEFAULT_MAX_BYTES;
    CURL *easy = transport->easy;
    g_autoptr(CurlList) headers = header_list(request, transport);
    Transfer transfer = {
        .request = request,
        .transport = transport,
        .body = g_string_new(""),
        .headers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .max_bytes = request->max_bytes ?: default_max,
        .active_at_ms = now_ms(),
    };
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, &transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, &transfer);
    curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "gzip");
    curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, (long)request->follow_redirects);
    curl_easy_setopt(easy, CURLOPT_MAXREDIRS, 5L);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)request->timeout_ms);
    set_method(easy, request);

    CURLM *session = g_async_queue_try_pop(client->idle_sessions) ?: curl_multi_init();
    curl_multi_add_handle(session, easy);
    bool answered = run(&transfer, session);

    g_autoptr(HttpResponse) response = g_new0(HttpResponse, 1);
    response->status = status_of(easy);
    response->size = transfer.body->len;
    response->body = g_string_free(transfer.body, false);
    response->headers = transfer.headers;

    curl_multi_remove_handle(session, easy);
    if (g_async_queue_length(client->idle_sessions) < MAX_IDLE_SESSIONS)
        g_async_queue_push_front(client->idle_sessions, session);
    else
        session_free(session);

    if (!answered)
        g_propagate_error(error, transfer.error);
    return answered ? g_steal_pointer(&response) : NULL;
}

HttpResponse *http_client_send(HttpClient *client, const HttpClientRequest *request, GError **error)
{
    g_autoptr(Transport) transport =
        transport_new(request->url, &request->tls, request->proxy,
                      request->connect_timeout_ms ?: HTTP_DEFAULT_CONNECT_TIMEOUT_MS, error);
    if (!transport || !transport_check_headers(request->headers, error))
        return NULL;
    HttpResponse *response = perform(client, request, transport, error);
    if (!response)
        g_prefix_error(error, "%s: ", transport->origin);
    return response;
}
