#include "lib/net/websocket_target.h"

static char *host_and_port(const char *host, int port)
{
    return strchr(host, ':') ? g_strdup_printf("[%s]:%d", host, port)
                             : g_strdup_printf("%s:%d", host, port);
}

static bool set_url(WebSocketTarget *target, const WebSocketOptions *options, GError **error)
{
    static const char *const schemes[] = {"ws", "wss", "http", "https", NULL};
    g_autoptr(GUri) url = g_uri_parse(options->url, G_URI_FLAGS_ENCODED, NULL);
    const char *host = url ? g_uri_get_host(url) : NULL;
    if (!host || !*host || !g_strv_contains(schemes, g_uri_get_scheme(url)))
        return fail_with(error, KILN_ERROR_USAGE,
                         "'%s' is not a URL; expected http://HOST:PORT or https://HOST:PORT",
                         options->url);

    const char *scheme = g_uri_get_scheme(url);
    bool secure = g_str_equal(scheme, "wss") || g_str_equal(scheme, "https");
    const char *server_name = options->tls.server_name ? options->tls.server_name : host;
    target->address = g_strdup(host);
    target->port = g_uri_get_port(url) > 0 ? g_uri_get_port(url) : secure ? 443 : 80;
    target->host_header = host_and_port(server_name, target->port);

    g_autoptr(GString) path = g_string_new(g_uri_get_path(url));
    if (options->path && g_str_has_suffix(path->str, "/"))
        g_string_truncate(path, path->len - 1);
    g_string_append(path, options->path ? options->path : path->len ? "" : "/");
    target->name = g_uri_join(G_URI_FLAGS_ENCODED, scheme, NULL, host, g_uri_get_port(url),
                              g_uri_get_path(url), NULL, NULL);
    target->path = g_strjoin("?", path->str, g_uri_get_query(url), NULL);

    if (secure)
        target->tls = websocket_tls_new(&options->tls, server_name, &target->tls_rejection, error);
    return !secure || target->tls;
}

static bool set_headers(WebSocketTarget *target, const char *const *headers, GError **error)
{
    for (; headers && *headers; headers++) {
        if (strpbrk(*headers, "\r\n"))
            return fail_with(error, KILN_ERROR_USAGE, "the header %.*s holds a line break",
                             (int)strcspn(*headers, ":\r\n"), *headers);
        g_string_append_printf(target->headers, "%s\r\n", *headers);
    }
    if (target->headers->len > WEBSOCKET_MAX_HEADER_BYTES)
        return fail_with(error, KILN_ERROR_LIMIT, "the headers are over the limit of %d bytes",
                         WEBSOCKET_MAX_HEADER_BYTES);
    return true;
}

/* The form that libwebsockets takes. The empty one keeps it from reading $http_proxy. */
static char *resolve_proxy(WebSocketTarget *target, const char *proxy, GError **error)
{
    if (!proxy || !*proxy)
        return g_strdup("");
    g_autoptr(GUri) url = g_uri_parse(proxy, G_URI_FLAGS_NONE, NULL);
    if (!url || !g_uri_get_host(url) || !g_str_equal(g_uri_get_scheme(url), "http")) {
        fail_with(error, KILN_ERROR_USAGE, "a WebSocket's proxy must be http://HOST:PORT");
        return NULL;
    }
    int port = g_uri_get_port(url) > 0 ? g_uri_get_port(url) : 80;
    target->proxy_name = host_and_port(g_uri_get_host(url), port);
    const char *user = g_uri_get_userinfo(url);
    return user ? g_strconcat(user, "@", target->proxy_name, NULL) : g_strdup(target->proxy_name);
}

bool websocket_target_init(WebSocketTarget *target, const WebSocketOptions *options, GError **error)
{
    *target = (WebSocketTarget){.headers = g_string_new("")};
    if (!set_url(target, options, error) || !set_headers(target, options->headers, error))
        return false;
    target->proxy = resolve_proxy(target, options->proxy, error);
    return target->proxy;
}

void websocket_target_clear(WebSocketTarget *target)
{
    SSL_CTX_free(target->tls);
    g_string_free(target->headers, true);
    g_free(target->name);
    g_free(target->address);
    g_free(target->host_header);
    g_free(target->path);
    g_free(target->proxy_name);
    g_free(target->proxy);
}
