/* The cluster and the collector that a command's flags point to. Nothing is read or sent until it
 * is needed, so a command on a file needs neither. */
#pragma once

#include "cli/remote/flags.h"
#include "cli/remote/route.h"

typedef struct Remote Remote;

/* Borrows both; `cancel` may be NULL. */
Remote *remote_new(const Args *args, const Cancel *cancel);
void remote_free(Remote *remote);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Remote, remote_free)

/* Whether the user named a collector, so that queries involve no cluster. */
bool remote_is_direct(const Remote *remote);

/* The borrowed client for the cluster. */
KubeClient *remote_kube(Remote *remote, GError **error);

/* The namespace that kubectl would use: -n, else the context's. `*namespace` is borrowed, and NULL
 * for all: with -A, or with a collector's URL, where there is no context. */
bool remote_namespace(Remote *remote, const char **namespace, GError **error);

/* The one place that obtains the token for the collector. It renews one that is half used, so
 * ask before each use. `*token` may be NULL, and is borrowed until the next call. */
bool remote_token(Remote *remote, const char **token, GError **error);

/* The borrowed way to the collector, found on first use. */
Route *remote_route(Remote *remote, GError **error);

/* Makes the next request find its way afresh, as when the collector's pod was replaced. */
void remote_disconnect(Remote *remote);

/* Requests to the collector, with the token; a `body` makes one a POST. A status other than 2xx
 * is an error with the collector's message. */
GBytes *remote_request(Remote *remote, const char *path, GBytes *body, GError **error);
json_t *remote_request_json(Remote *remote, const char *path, GBytes *body, GError **error);

/* The same for a GET whose answer is too long to hold. */
bool remote_download(Remote *remote, const char *path, HttpDataFunc take, void *data,
                     GError **error);

/* The same, giving any answer as it came. `request` holds the path as its `url`. */
HttpResponse *remote_send(Remote *remote, HttpClientRequest request, GBytes *body, GError **error);

/* Sets `error` from the collector's {"error", "code"}, adding the fix where the plugin knows it. */
bool remote_fail(const Remote *remote, const json_t *refusal, GError **error);
