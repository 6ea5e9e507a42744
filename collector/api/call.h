/* A route, and what its handler is given. */
#pragma once

#include "collector/core/collector.h"
#include "collector/query/context.h"

typedef struct Route Route;

/* One admitted request or socket. */
typedef struct {
    Collector *collector;
    const Route *route;
    char *token;  /* as presented, or NULL */
    Seal *seal;   /* of another collector, which has a ticket instead */
    Scope *scope; /* where the caller has the route's permission */

    /* Not for sockets. */
    char *caller; /* whose turn it takes */
    HttpRequest *request;
    Params *params;
    QueryContext context;
} ApiCall;

/* Responds to call->request, or returns false for the error to be the response. */
typedef bool RouteHandler(ApiCall *call, GError **error);

/* Has one of `answer`, `handler` and `socket`. A socket's `opened` gets the ApiCall, which lasts as
 * long as the socket. */
struct Route {
    const char *method, *path;
    Permission permission;
    QueryAnswer *answer;
    RouteHandler *handler;
    const WsService *socket;
    size_t max_body_bytes;
    Lane lane;
    bool connect;     /* errors are answered as the Connect protocol has them */
    const void *data; /* for a handler that serves several routes */
};

/* Closes a socket whose token was withdrawn, so that its client comes back with a new one. */
void call_recheck_socket(const ApiCall *call, WsPeer *peer);
