#include "lib/net/server/http_response.h"

#include "lib/base/gzip.h"

#define MIN_GZIP_BYTES 1024
#define GZIP_LEVEL 1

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

void http_respond(HttpRequest *request, unsigned status, const char *content_type, GBytes *body)
{
    http_add_header(request, "Content-Type", content_type);
    http_add_header(request, "X-Content-Type-Options", "nosniff");
    request->status = status;

    size_t size;
    const void *bytes = g_bytes_get_data(body, &size);
    bool compressible = size >= MIN_GZIP_BYTES && !gzip_recognize(body);
    if (compressible)
        http_add_header(request, "Vary", "Accept-Encoding");
    if (compressible && accepts_gzip(request)) {
        http_add_header(request, "Content-Encoding", "gzip");
        request->answer = gzip_compress(bytes, size, GZIP_LEVEL);
    } else {
        request->answer = g_bytes_ref(body);
    }
}

void http_respond_json(HttpRequest *request, unsigned status, const json_t *body)
{
    char *text = json_to_text(body);
    g_autoptr(GBytes) bytes = g_bytes_new_take(text, strlen(text));
    http_respond(request, status, "application/json", bytes);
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

enum MHD_Result http_response_queue(HttpRequest *request)
{
    size_t size;
    const void *bytes = g_bytes_get_data(request->answer, &size);
    struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback_cls(
        size, (void *)bytes, (MHD_ContentReaderFreeCallback)g_bytes_unref,
        g_steal_pointer(&request->answer));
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
