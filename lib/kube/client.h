/* Blocking requests to the Kubernetes API, from any number of threads.
 *
 * A refusal becomes an error with the server's message and, where there is one, the fix:
 * UNAUTHENTICATED (401), DENIED (403), NOT_FOUND (404), CONFLICT (409, and 410 for a version that
 * is too old), USAGE (400, 422), UNAVAILABLE (429, 5xx, no connection).
 *
 * A request that is refused with Retry-After is sent again after that time, up to ten times, as
 * long as that is within its time-out, or 30 s if it has none. */
#pragma once

#include "lib/base/json.h"
#include "lib/kube/config.h"

#define KILN_API_VERSION "kiln.dev/v1alpha1"

#define KUBE_MERGE_PATCH "application/merge-patch+json"
#define KUBE_APPLY_PATCH "application/apply-patch+yaml"

typedef struct KubeClient KubeClient;

/* Takes the arguments of kube_config_load. Nothing is sent yet. */
KubeClient *kube_client_open(const char *kubeconfig, const char *context, GError **error);
void kube_client_free(KubeClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KubeClient, kube_client_free)

KubeConfig *kube_client_config(const KubeClient *client);

/* An escaped path: ("v1", "shop", "pods", "web-0") gives /api/v1/namespaces/shop/pods/web-0.
 * `namespace` and `name` may be NULL. */
char *kube_path(const char *api_version, const char *namespace, const char *resource,
                const char *name);

typedef struct {
    const char *method; /* GET, or POST if there is a body */
    const char *path;   /* with its query, if any */
    const json_t *body;
    const char *content_type; /* application/json by default */
    const char *accept;       /* likewise */
    unsigned timeout_ms;      /* 30 s by default */
    const Cancel *cancel;
} KubeRequest;

/* The server's answer, to json_decref. */
json_t *kube_request(KubeClient *client, const KubeRequest *request, GError **error);

json_t *kube_get(KubeClient *client, const char *path, GError **error);
json_t *kube_create(KubeClient *client, const char *path, const json_t *object, GError **error);
json_t *kube_merge_patch(KubeClient *client, const char *path, const json_t *patch, GError **error);

/* Which objects to list or watch. */
typedef struct {
    const char *path;           /* a collection, with no query */
    const char *label_selector; /* optional, as for kubectl -l */
    const char *field_selector; /* optional */
    bool metadata_only;         /* objects hold only `metadata` */
    bool from_cache;            /* cheap for the server, but maybe a moment old and not in pages */
} KubeQuery;

/* An array of all the objects. */
json_t *kube_list(KubeClient *client, const KubeQuery *query, GError **error);

/* Shows `visit` each object, holding one page in memory at a time. Returns the list's
 * resourceVersion, to g_free. */
char *kube_list_each(KubeClient *client, const KubeQuery *query, const Cancel *cancel,
                     void (*visit)(json_t *object, void *data), void *data, GError **error);

/* For what is not JSON, such as a service proxy: sends `request`, whose `url` is a path, with the
 * cluster's address, TLS settings, proxy and credentials. Returns any status, as
 * http_client_send does. */
HttpResponse *kube_send(KubeClient *client, const HttpClientRequest *request, GError **error);

/* True for a 2xx response; else sets the error described above. */
bool kube_check_response(const HttpResponse *response, GError **error);

/* What is left of the last Retry-After, for a caller that tries again by itself. */
unsigned kube_client_busy_ms(const KubeClient *client);

/* For watcher.c: the query's path with its selectors, and its Accept header. */
GString *kube_query_path(const KubeQuery *query);
const char *kube_query_accept(const KubeQuery *query, bool list);
