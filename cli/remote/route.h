/* A way to the collector: a URL, the API server's service proxy, or a port-forward. */
#pragma once

#include "cli/frame/args.h"
#include "lib/kube/client.h"
#include "lib/net/websocket_client.h"

#define COLLECTOR_SERVICE "kiln-collector"
#define COLLECTOR_PORT 7070

typedef struct Route Route;

/* Both return once the collector has answered, and give up within 10 s. They borrow the
 * arguments. `cancel` may be NULL. */
Route *route_to_url(const Args *args, const char *url, const Cancel *cancel, GError **error);
Route *route_through_cluster(const Args *args, KubeClient *kube, const Cancel *cancel,
                             GError **error);

void route_free(Route *route);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Route, route_free)

/* "service proxy", "port-forward" or "URL". */
const char *route_name(const Route *route);

/* Sends `request`, whose `url` is a path on the collector. Any response is the collector's own:
 * what the API server says instead becomes an error, or a change of route. */
HttpResponse *route_send(Route *route, const HttpClientRequest *request, GError **error);

/* A socket to `path` that is not connected yet. */
WebSocket *route_websocket(Route *route, const char *path, GError **error);
