/* Serves a daemon's /healthz, /readyz and /metrics from threads of its own:
 *
 *     g_autoptr(HttpServer) server = probes_serve(listen, (Probes){is_ready, write_metrics, self},
 *                                                 error);
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct HttpServer HttpServer;

/* The callbacks run on one of the server's threads, one at a time, until the server is freed. */
typedef struct {
    /* False, with the reason, makes /readyz answer 503. NULL is always ready. */
    bool (*ready)(void *data, GError **error);
    /* Appends to /metrics with lib/base/metrics.h. */
    void (*metrics)(void *data, GString *out);
    void *data;
} Probes;

/* Listens on "HOST:PORT", "[V6]:PORT" or ":PORT" (every address). */
HttpServer *probes_serve(const char *listen, Probes probes, GError **error);

/* Cancels requests, closes connections and waits for the handlers that are running. */
void http_server_free(HttpServer *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpServer, http_server_free)
