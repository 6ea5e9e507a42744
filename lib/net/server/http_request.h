/* One HTTP request, as its handler sees it. Everything here is for the thread that runs the
 * handler, and what it returns lasts as long as the request. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/json.h"
#include "lib/base/sink.h"
#include "lib/net/server/scheduler.h"
#include "lib/net/server/ws_peer.h"

typedef struct HttpRequest HttpRequest;
typedef void (*HttpHandler)(HttpRequest *request, void *data);

const char *http_request_method(const HttpRequest *request);

/* Percent-decoded, and not normalised: it may hold "..". */
const char *http_request_path(const HttpRequest *request);

/* NULL when absent. */
const char *http_request_header(const HttpRequest *request, const char *name);

/* The client's IP address, to g_free. NULL if it is the server's own, as a sidecar's is. */
char *http_request_peer(const HttpRequest *request);

/* The query string: an object with an array of strings for each name. */
json_t *http_request_params(const HttpRequest *request);

/* In a handler given to http_request_continue: the whole body, which may be empty. */
GBytes *http_request_body(const HttpRequest *request);

/* Whether the client has left or the server is stopping. Cheap, and safe from any thread. */
bool http_request_cancelled(HttpRequest *request);

/* Adds a header to the answer. */
void http_add_header(HttpRequest *request, const char *name, const char *value);

/* Before http_request_continue or http_request_upgrade: whose connection and turn it takes, and
 * where. Otherwise all requests are one caller's reads, and may take every connection. */
void http_request_assign(HttpRequest *request, const char *caller, Lane lane);

/* A handler ends by calling one of the functions below. */

/* A body that is not gzip already is compressed for clients that accept that. */
void http_respond(HttpRequest *request, unsigned status, const char *content_type, GBytes *body);
void http_respond_json(HttpRequest *request, unsigned status, const json_t *body);

/* On a worker: answers 200 with what `write` gives the sink, however long. It waits for the client
 * as it goes. Once it has begun, `write` must not ask about the request. It may set the
 * sink's `failed`, and the client then sees an error. For an HTTP/1.0 client the answer is held
 * whole, as far as memory_reserve allows, and sent with its length. */
void http_respond_with(HttpRequest *request, const char *content_type,
                       void (*write)(Sink *sink, void *data), void *data);

/* The same for a body that shows by itself whether it is whole. It is never held. */
void http_respond_with_archive(HttpRequest *request, const char *content_type,
                               void (*write)(Sink *sink, void *data), void *data);

/* Answers with http_error_json and the status that fits the code. */
void http_respond_error(HttpRequest *request, const GError *error);
void http_refuse(HttpRequest *request, KilnErrorCode code, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Reads the body, refusing one past the limit, then runs `handler` on a worker. `data` is freed
 * with the request, whether or not the handler ran. */
void http_request_continue(HttpRequest *request, size_t max_body_bytes, HttpHandler handler,
                           void *data, GDestroyNotify free_data);

/* Accepts a WebSocket handshake, or refuses a request that is not one. `service` must outlive the
 * server. `data` goes to its `opened` and is freed with the socket. */
void http_request_upgrade(HttpRequest *request, const WsService *service, void *data,
                          GDestroyNotify free_data);

/* {"error": message, "code": "usage"} */
json_t *http_error_json(const GError *error);
