#include "lib/net/server/connect.h"

#include "lib/base/gzip.h"
#include "lib/base/proto_json.h"
#include "lib/base/reserve.h"

#define JSON_TYPE "application/json"
#define PROTO_TYPE "application/proto"

/* A parsed "{}" takes some 200 bytes, so the text's size alone is no bound on memory. */
#define JSON_VALUE_BYTES 200
#define MAX_JSON_VALUES 200000

static bool has_type(const char *content_type, const char *type)
{
    return content_type && g_ascii_strncasecmp(content_type, type, strlen(type)) == 0;
}

GBytes *content_decode(GBytes *body, const char *encoding, size_t limit, GError **error)
{
    if (!encoding || !*encoding || g_ascii_strcasecmp(encoding, "identity") == 0)
        return g_bytes_ref(body);
    if (g_ascii_strcasecmp(encoding, "gzip") == 0)
        return gzip_decompress(body, limit, error);
    fail_with(error, KILN_ERROR_USAGE, "the Content-Encoding must be gzip, not \"%s\"", encoding);
    return NULL;
}

static bool check_value_count(const char *text, size_t size, GError **error)
{
    size_t values = 0;
    for (size_t i = 0; i < size; i++)
        values += text[i] == ',' || text[i] == '[' || text[i] == '{';
    if (values > MAX_JSON_VALUES)
        return fail_with(error, KILN_ERROR_LIMIT, "the body is past the limit of %d JSON values",
                         MAX_JSON_VALUES);
    /* Text is copied as it is parsed, once parsed, and as a message. */
    return memory_reserve(4 * size + values * JSON_VALUE_BYTES, error);
}

static GBytes *json_to_wire(const ProtobufCMessageDescriptor *type, GBytes *body, GError **error)
{
    size_t size;
    const char *text = g_bytes_get_data(body, &size);
    if (!size)
        return g_bytes_ref(body);
    if (!check_value_count(text, size, error))
        return NULL;
    size_t mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t problem;
    g_autoptr(json_t) object = json_loadb(text + mark, size - mark, 0, &problem);
    if (object)
        return proto_from_json(type, object, error);
    fail_with(error, KILN_ERROR_USAGE, "the body is not JSON: %s", problem.text);
    return NULL;
}

void *connect_unpack(const ProtobufCMessageDescriptor *type, const char *content_type,
                     const char *encoding, GBytes *body, size_t limit, GError **error)
{
    bool is_json = has_type(content_type, JSON_TYPE);
    if (!is_json && !has_type(content_type, PROTO_TYPE)) {
        fail_with(error, KILN_ERROR_USAGE,
                  "the Content-Type must be " PROTO_TYPE " or " JSON_TYPE "; gRPC is not served");
        return NULL;
    }
    g_autoptr(GBytes) plain = content_decode(body, encoding, limit, error);
    if (!plain)
        return NULL;
    g_autoptr(GBytes) wire = is_json ? json_to_wire(type, plain, error) : g_bytes_ref(plain);
    return wire ? proto_unpack_reserving(type, g_bytes_get_data(wire, NULL), g_bytes_get_size(wire),
                                         2 * limit, error)
                : NULL;
}

static bool wants_json(const HttpRequest *request)
{
    return has_type(http_request_header(request, "Content-Type"), JSON_TYPE);
}

void connect_respond(HttpRequest *request, const ProtobufCMessageDescriptor *type,
                     const json_t *message)
{
    if (wants_json(request)) {
        http_respond_json(request, 200, message);
        return;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) wire = proto_from_json(type, message, &error);
    if (wire)
        http_respond(request, 200, PROTO_TYPE, wire);
    else
        connect_respond_error(request, error);
}

void connect_respond_empty(HttpRequest *request)
{
    bool is_json = wants_json(request);
    g_autoptr(GBytes) body = g_bytes_new_static("{}", is_json ? 2 : 0);
    http_respond(request, 200, is_json ? JSON_TYPE : PROTO_TYPE, body);
}

void connect_respond_error(HttpRequest *request, const GError *error)
{
    static const struct {
        const char *name;
        unsigned status;
    } CODES[] = {
        [KILN_ERROR_FAILED] = {"internal", 500},
        [KILN_ERROR_USAGE] = {"invalid_argument", 400},
        [KILN_ERROR_INVALID] = {"invalid_argument", 400},
        [KILN_ERROR_NOT_FOUND] = {"not_found", 404},
        [KILN_ERROR_CONFLICT] = {"aborted", 409},
        [KILN_ERROR_UNAUTHENTICATED] = {"unauthenticated", 401},
        [KILN_ERROR_DENIED] = {"permission_denied", 403},
        /* Clients send a call again after resource_exhausted, which would never help. */
        [KILN_ERROR_LIMIT] = {"invalid_argument", 400},
        [KILN_ERROR_UNAVAILABLE] = {"unavailable", 503},
        [KILN_ERROR_CANCELLED] = {"canceled", 499},
    };
    int code = error->domain == KILN_ERROR ? error->code : KILN_ERROR_FAILED;
    g_autoptr(json_t) body =
        json_pack("{s:s, s:o}", "code", CODES[code].name, "message", json_text(error->message));
    http_respond_json(request, CODES[code].status, body);
}

json_t *connect_int64(int64_t value)
{
    return json_sprintf("%" G_GINT64_FORMAT, value);
}
