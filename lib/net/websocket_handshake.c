#include "lib/net/websocket_handshake.h"

#include <errno.h>
#include <unistd.h>

#define PROOF_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
#define PROOF_HEADER "Sec-WebSocket-Accept:"

static char *new_key(void)
{
    guint32 nonce[] = {g_random_int(), g_random_int(), g_random_int(), g_random_int()};
    return g_base64_encode((const guchar *)nonce, sizeof nonce);
}

static char *proof_of(const char *key)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA1);
    g_checksum_update(sum, (const guchar *)key, -1);
    g_checksum_update(sum, (const guchar *)PROOF_SUFFIX, -1);
    guint8 digest[20];
    gsize size = sizeof digest;
    g_checksum_get_digest(sum, digest, &size);
    return g_base64_encode(digest, size);
}

/* libcurl would find these only on connecting, which a daemon tries for ever. */
static bool check_authorities(const HttpTls *tls, GError **error)
{
    g_autofree char *text = g_strdup(tls->ca_pem);
    if (!text && tls->ca_file &&
        (access(tls->ca_file, R_OK) != 0 || !g_file_get_contents(tls->ca_file, &text, NULL, NULL)))
        return fail_with(error, KILN_ERROR_NOT_FOUND, "cannot read %s: %s", tls->ca_file,
                         g_strerror(errno));
    if (text && !strstr(text, "CERTIFICATE-----"))
        return fail_with(error, KILN_ERROR_INVALID, "%s holds no CA certificate in PEM form",
                         tls->ca_pem ? "the TLS configuration" : tls->ca_file);
    return true;
}

static void append_target(GString *request, GUri *url, const char *path)
{
    const char *prefix = g_uri_get_path(url);
    g_string_append(request, prefix);
    if (path && g_str_has_suffix(prefix, "/"))
        g_string_truncate(request, request->len - 1);
    g_string_append(request, path ? path : *prefix ? "" : "/");
    if (g_uri_get_query(url))
        g_string_append_printf(request, "?%s", g_uri_get_query(url));
}

/* As libcurl does for a request: a URL's user and password count, unless a header overrides them.
 */
static void append_headers(GString *request, GUri *url, const char *const *headers)
{
    bool authorized = false;
    for (; headers && *headers; headers++) {
        authorized |= g_str_has_prefix(*headers, "Authorization:");
        g_string_append_printf(request, "%s\r\n", *headers);
    }
    g_autofree char *user = g_uri_unescape_string(g_uri_get_userinfo(url), NULL);
    if (!user || authorized)
        return;
    g_autofree char *pair = g_strconcat(user, strchr(user, ':') ? "" : ":", NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
    g_string_append_printf(request, "Authorization: Basic %s\r\n", encoded);
}

static bool set_request(WebSocketHandshake *handshake, GUri *url, const WebSocketOptions *options,
                        GError **error)
{
    if (!transport_check_headers(options->headers, error))
        return false;
    g_autofree char *key = new_key();
    handshake->proof = proof_of(key);
    GString *request = g_string_new("GET ");
    append_target(request, url, options->path);
    g_string_append_printf(request,
                           " HTTP/1.1\r\nHost: %s\r\nUser-Agent: kiln/" KILN_VERSION "\r\n"
                           "Connection: Upgrade\r\nUpgrade: websocket\r\n"
                           "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n",
                           handshake->transport->authority, key);
    append_headers(request, url, options->headers);
    g_string_append(request, "\r\n");
    handshake->request = g_string_free_to_bytes(request);
    if (g_bytes_get_size(handshake->request) > WEBSOCKET_MAX_HEADER_BYTES)
        return fail_with(error, KILN_ERROR_LIMIT, "the headers are over the limit of %d bytes",
                         WEBSOCKET_MAX_HEADER_BYTES);
    return true;
}

bool websocket_handshake_init(WebSocketHandshake *handshake, const WebSocketOptions *options,
                              unsigned connect_timeout_ms, GError **error)
{
    static const char *const schemes[] = {"ws", "wss", "http", "https", NULL};
    *handshake = (WebSocketHandshake){0};
    g_autoptr(GUri) url = g_uri_parse(options->url, G_URI_FLAGS_ENCODED, NULL);
    const char *host = url ? g_uri_get_host(url) : NULL;
    if (!host || !*host || !g_strv_contains(schemes, g_uri_get_scheme(url)))
        return fail_with(error, KILN_ERROR_USAGE,
                         "'%s' is not a URL; expected http://HOST:PORT or https://HOST:PORT",
                         options->url);

    const char *scheme = g_uri_get_scheme(url);
    bool secure = g_str_equal(scheme, "wss") || g_str_equal(scheme, "https");
    handshake->name = g_uri_join(G_URI_FLAGS_ENCODED, scheme, NULL, host, g_uri_get_port(url),
                                 g_uri_get_path(url), NULL, NULL);
    if (secure && !check_authorities(&options->tls, error))
        return false;
    g_autofree char *as_http =
        g_strconcat(secure ? "https" : "http", strchr(options->url, ':'), NULL);
    handshake->transport =
        transport_new(as_http, &options->tls, options->proxy, connect_timeout_ms, error);
    return handshake->transport && set_request(handshake, url, options, error);
}

void websocket_handshake_clear(WebSocketHandshake *handshake)
{
    g_free(handshake->name);
    transport_free(handshake->transport);
    g_bytes_unref(handshake->request);
    g_free(handshake->proof);
}

static bool refused(unsigned status, GError **error)
{
    const char *start = "the WebSocket was refused with HTTP";
    if (status == 401)
        return fail_with(error, KILN_ERROR_UNAUTHENTICATED, "%s 401 (no valid token)", start);
    if (status == 403)
        return fail_with(error, KILN_ERROR_DENIED, "%s 403 (not permitted)", start);
    if (status == 404)
        return fail_with(error, KILN_ERROR_NOT_FOUND, "%s 404 (no such path)", start);
    bool passing = status == 429 || status >= 500;
    return fail_with(error, passing ? KILN_ERROR_UNAVAILABLE : KILN_ERROR_FAILED, "%s %u", start,
                     status);
}

bool websocket_handshake_check(const WebSocketHandshake *handshake, const char *head,
                               GError **error)
{
    if (!g_pattern_match_simple("HTTP/1.? ???*", head))
        return fail_with(error, KILN_ERROR_UNAVAILABLE, "cannot connect: the answer is not HTTP");
    unsigned status = g_ascii_strtoull(head + strlen("HTTP/1.1 "), NULL, 10);
    if (status != 101)
        return refused(status, error);

    g_auto(GStrv) lines = g_strsplit(head, "\r\n", -1);
    for (char **line = lines; *line; line++)
        if (g_ascii_strncasecmp(*line, PROOF_HEADER, strlen(PROOF_HEADER)) == 0 &&
            g_str_equal(g_strstrip(*line + strlen(PROOF_HEADER)), handshake->proof))
            return true;
    return fail_with(error, KILN_ERROR_FAILED, "the upgrade has no valid Sec-WebSocket-Accept");
}
