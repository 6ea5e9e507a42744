/* The inside of the HTTP server. A request belongs to the network thread, except while its
 * connection is suspended: then it belongs to one worker, which resumes the connection last. */
#pragma once

#include <microhttpd.h>
#include <stdatomic.h>

#include "lib/net/server/http_server.h"
#include "lib/net/server/tls_bridge.h"
#include "lib/net/server/ws_private.h"

struct HttpServer {
    HttpServerOptions options;
    char *address;
    char *tls_cert, *tls_key;
    struct MHD_Daemon *daemon;
    WsHub *hub;
    TlsBridge *bridge; /* NULL without TLS */
    GThreadPool *probing, *admitting, *working;

    GMutex lock; /* held to hand a request to a pool, and to start stopping */
    atomic_bool stopping;
    atomic_uint connections, queued, running;
    atomic_size_t buffered_bytes;
    atomic_ulong answers[6]; /* by the status's first digit */
    atomic_ulong abandoned;
};

struct HttpRequest {
    HttpServer *server;
    struct MHD_Connection *connection;
    int socket;
    const char *method, *path;
    json_t *params;
    bool has_body, admitted, body_started;
    atomic_bool cancelled;
    _Atomic gint64 next_cancel_check;

    GByteArray *received;
    GBytes *body;
    size_t max_body_bytes, held_bytes, discarded_bytes;

    /* What admission chose: a handler or a service, and its data. */
    HttpHandler handler;
    const WsService *service;
    void *data;
    GDestroyNotify free_data;

    GPtrArray *headers; /* of the answer: names and values in turn */
    unsigned status;    /* 0 until it is answered */
    GBytes *answer;
};

HttpRequest *http_request_new(HttpServer *server, struct MHD_Connection *connection,
                              const char *method, const char *path);
void http_request_free(HttpRequest *request);

/* Holds a piece of the body, or refuses the request at a limit. */
void http_request_take(HttpRequest *request, const char *bytes, size_t length);

/* Content-Length, or 0. */
guint64 http_request_declared_bytes(const HttpRequest *request);

/* Gives an upgraded request to the hub. Its connection is resumed once the socket has closed. */
void http_request_hand_over(HttpRequest *request);

/* Hands the answer to libmicrohttpd. */
enum MHD_Result http_response_queue(HttpRequest *request);

bool probes_match(const char *path);
void probes_answer(const Probes *probes, HttpRequest *request);
