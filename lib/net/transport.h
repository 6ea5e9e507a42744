/* The one way in which a client reaches a server: the name's lookup, the proxy and TLS, all by
 * libcurl. HTTP requests and WebSockets both start from it. */
#pragma once

#include <curl/curl.h>
#include <glib.h>

#include "lib/net/http_tls.h"

typedef struct {
    CURL *easy;
    char *origin;    /* for errors: SCHEME://HOST:PORT */
    char *authority; /* HOST:PORT, for the Host header */

    char *host, *port;
    CURLU *url;
    struct curl_slist *route;
    char detail[CURL_ERROR_SIZE];
} Transport;

/* Takes http and https URLs, and copies what it needs. `proxy` is a URL, or "" for none; NULL
 * follows https_proxy, no_proxy and the like, except to loopback. Nothing is sent yet. */
Transport *transport_new(const char *url, const HttpTls *tls, const char *proxy,
                         unsigned connect_timeout_ms, GError **error);
void transport_free(Transport *transport);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Transport, transport_free)

/* Says why libcurl gave `result`, and returns false: UNAVAILABLE, USAGE or FAILED (TLS). */
bool transport_fail(const Transport *transport, CURLcode result, GError **error);

/* Refuses a line break in "Name: value" headers, which end with NULL or are NULL. */
bool transport_check_headers(const char *const *headers, GError **error);
