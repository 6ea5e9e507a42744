/* HTTP and WebSockets on one port, with optional TLS. One thread moves HTTP bytes and one moves
 * WebSocket frames; neither runs a handler, so neither waits for a disk or a query. Probes have a
 * thread of their own, and answer however busy the workers are. */
#pragma once

#include "lib/net/server/http_request.h"
#include "lib/net/server/probes.h"

typedef struct HttpServer HttpServer;

typedef struct {
    const char *listen; /* "HOST:PORT", "[V6]:PORT" or ":PORT" (every address) */
    const char *tls_cert_file, *tls_key_file; /* PEM; both or neither */
    Probes probes;

    /* Sees every other request once its headers are in, before any body is read. It may wait, as
     * for an access check, but leaves real work to http_request_continue. NULL answers 404. */
    HttpHandler admit;
    void *data;

    unsigned max_connections;  /* WebSockets included: see seats.h */
    unsigned workers;          /* handlers that run at once in a lane: see scheduler.h */
    unsigned max_queued;       /* requests that wait for a worker in a lane */
    size_t max_buffered_bytes; /* all request bodies held at once */
    const HttpMemory *memory;  /* may be NULL */
    unsigned ping_seconds;     /* between WebSocket pings */
} HttpServerOptions;

HttpServer *http_server_start(const HttpServerOptions *options, GError **error);

/* A server with nothing but probes. */
HttpServer *http_server_start_probes(const char *listen, Probes probes, GError **error);

/* Cancels requests, closes connections and waits for the handlers that are running. */
void http_server_free(HttpServer *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpServer, http_server_free)

/* "127.0.0.1:7070", with the real port where 0 was asked for. */
const char *http_server_address(const HttpServer *server);

/* Whether the TLS files now hold a new pair, which new connections then get. Open ones go on. */
bool http_server_renew_certificate(HttpServer *server);
