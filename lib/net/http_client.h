/* Blocking HTTP/1.1 over libcurl. A client holds no settings, only open connections to reuse, and
 * any number of threads may send through one. Only http and https URLs are accepted. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "lib/base/cancel.h"
#include "lib/base/error.h"
#include "lib/net/http_message.h"
#include "lib/net/http_tls.h"

#define HTTP_DEFAULT_CONNECT_TIMEOUT_MS 5000
#define HTTP_DEFAULT_IDLE_TIMEOUT_MS 30000
#define HTTP_DEFAULT_MAX_BYTES ((size_t)256 << 20)

/* Takes the next piece of a 2xx body. Returning false, with `error` set, ends the request. */
typedef bool (*HttpDataFunc)(const char *bytes, size_t size, void *data, GError **error);

/* Everything is borrowed for the call, and zero picks the default. */
typedef struct {
    const char *method; /* GET, or POST if there is a body */
    const char *url;
    const char *const *headers; /* "Name: value", ended by NULL; a line break is refused */
    const void *body;
    size_t body_size;

    HttpTls tls;
    const char *proxy;     /* a URL; "" for none; NULL follows https_proxy, except to loopback */
    bool follow_redirects; /* custom headers follow too, so not for requests with a token */

    unsigned connect_timeout_ms;
    unsigned idle_timeout_ms; /* the longest time with no byte sent or received */
    unsigned timeout_ms;      /* for the whole request; none by default */
    size_t max_bytes;         /* of a body kept in memory, after Content-Encoding is undone */
    const Cancel *cancel;
    bool (*abandoned)(void *data); /* asked ten times a second; true cancels */
    void *abandoned_data;

    HttpDataFunc on_data; /* streams a 2xx body instead of keeping it */
    void *data;
} HttpClientRequest;

typedef struct HttpClient HttpClient;

HttpClient *http_client_new(void);
void http_client_free(HttpClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpClient, http_client_free)

/* The response, whatever its status. Without one, the error names the host and the cause, never
 * the URL's password or query: UNAVAILABLE (no connection, a time-out), LIMIT, CANCELLED, USAGE
 * (the URL or a header) or FAILED (TLS). */
HttpResponse *http_client_send(HttpClient *client, const HttpClientRequest *request,
                               GError **error);
