/* The inside of a request. It belongs to the network thread, except while its
 * connection is suspended: then it belongs to one worker, which resumes the connection last.
 * A worker that writes a long answer resumes it early, and from then on uses only the pipe. */
#pragma once

#include <microhttpd.h>
#include <stdatomic.h>

#include "lib/net/server/http_load.h"
#include "lib/net/server/http_pipe.h"
#include "lib/net/server/http_request.h"

struct HttpRequest {
    HttpLoad *load;
    Ticket *ticket; /* once it is assigned */
    char *caller;   /* NULL unless admission named one */
    struct MHD_Connection *connection;
    int socket;
    const char *method, *path;
    json_t *params;
    bool has_body, admitted, body_started, on_worker;
    bool lacks_chunks; /* as HTTP/1.0 does */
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

    GPtrArray *headers;       /* of the answer: names and values in turn */
    unsigned lasting_headers; /* how much of that stays if the answer is dropped */
    unsigned status;          /* 0 until it is answered */
    GBytes *answer;
    HttpPipe *pipe; /* in place of `answer` */
};

/* Content-Length, or 0. */
guint64 http_request_declared_bytes(const HttpRequest *request);

/* Whether the client has closed its end. */
bool http_request_hung_up(const HttpRequest *request);
