#include "lib/kube/client.h"

#include <stdatomic.h>

#define DEFAULT_TIMEOUT_MS 30000
#define MAX_RESENDS 10
#define MAX_RETRY_AFTER_SECONDS 600
#define MAX_ANSWER_BYTES ((size_t)64 << 20)

/* Parsed, a real pod takes about 60 KiB, so a page takes about 6 MiB. */
#define PAGE_SIZE "100"

#define METADATA_AS(kind) "application/json;as=" kind ";g=meta.k8s.io;v=v1,application/json"

struct KubeClient {
    KubeConfig *config;
    HttpClient *http;
    _Atomic gint64 busy_until_ms; /* by the last Retry-After */
};

KubeClient *kube_client_open(const char *kubeconfig, const char *context, GError **error)
{
    KubeConfig *config = kube_config_load(kubeconfig, context, error);
    if (!config)
        return NULL;
    KubeClient *client = g_new0(KubeClient, 1);
    client->config = config;
    client->http = http_client_new();
    return client;
}

void kube_client_free(KubeClient *client)
{
    if (!client)
        return;
    http_client_free(client->http);
    kube_config_free(client->config);
    g_free(client);
}

KubeConfig *kube_client_config(const KubeClient *client)
{
    return client->config;
}

char *kube_path(const char *api_version, const char *namespace, const char *resource,
                const char *name)
{
    GString *path = g_string_new(strchr(api_version, '/') ? "/apis/" : "/api/");
    g_string_append(path, api_version);
    if (namespace) {
        g_string_append(path, "/namespaces");
        url_append_segment(path, namespace);
    }
    url_append_segment(path, resource);
    if (name)
        url_append_segment(path, name);
    return g_string_free(path, false);
}

static HttpResponse *send_once(KubeClient *client, const HttpClientRequest *request, GError **error)
{
    g_autoptr(KubeCredentials) credentials = kube_config_credentials(client->config, error);
    if (!credentials)
        return NULL;
    g_autoptr(GPtrArray) headers = g_ptr_array_new();
    for (char **header = credentials->headers; *header; header++)
        g_ptr_array_add(headers, *header);
    for (const char *const *header = request->headers; header && *header; header++)
        g_ptr_array_add(headers, (char *)*header);
    g_ptr_array_add(headers, NULL);

    g_autofree char *url = g_strconcat(kube_config_server(client->config), request->url, NULL);
    HttpClientRequest full = *request;
    full.url = url;
    full.headers = (const char *const *)headers->pdata;
    full.tls = credentials->tls;
    full.proxy = kube_config_proxy(client->config);
    HttpResponse *response = http_client_send(client->http, &full, error);
    if (!response)
        g_prefix_error(error, "the Kubernetes API at ");
    return response;
}

static HttpResponse *send_authenticated(KubeClient *client, const HttpClientRequest *request,
                                        GError **error)
{
    HttpResponse *response = send_once(client, request, error);
    if (!response || response->status != 401 || !kube_config_forget_credentials(client->config))
        return response;
    http_response_free(response);
    return send_once(client, request, error);
}

static gint64 now_ms(void)
{
    return g_get_monotonic_time() / 1000;
}

/* How long the API server asks us to wait before we send the request again, or -1. A 5xx that is
 * no Status is a proxied service's, which may have acted on the request. */
static gint64 retry_after_ms(const HttpResponse *response)
{
    const char *header = http_response_header(response, "retry-after");
    guint64 seconds = 0;
    if (!header || !g_ascii_string_to_unsigned(header, 10, 0, G_MAXUINT64, &seconds, NULL))
        return -1;
    g_autoptr(json_t) body =
        response->status >= 500 ? json_loadb(response->body, response->size, 0, NULL) : NULL;
    if (response->status != 429 && g_strcmp0(json_string_at(body, "kind"), "Status") != 0)
        return -1;
    /* Up to a quarter more, so that the agents which were refused together do not return so. */
    return (gint64)MIN(seconds, MAX_RETRY_AFTER_SECONDS) * g_random_int_range(1000, 1250);
}

HttpResponse *kube_send(KubeClient *client, const HttpClientRequest *request, GError **error)
{
    gint64 deadline = now_ms() + (request->timeout_ms ?: DEFAULT_TIMEOUT_MS);
    HttpClientRequest attempt = *request;
    for (unsigned resends = 0;; resends++) {
        g_autoptr(HttpResponse) response = send_authenticated(client, &attempt, error);
        gint64 wait = response ? retry_after_ms(response) : -1;
        if (wait < 0)
            return g_steal_pointer(&response);
        gint64 resend_at = now_ms() + wait;
        client->busy_until_ms = resend_at;
        if (resend_at >= deadline || resends == MAX_RESENDS)
            return g_steal_pointer(&response);
        if (!cancel_sleep(request->cancel, wait)) {
            fail_with(error, KILN_ERROR_CANCELLED, "cancelled");
            return NULL;
        }
        if (request->timeout_ms)
            attempt.timeout_ms = deadline - resend_at;
    }
}

unsigned kube_client_busy_ms(const KubeClient *client)
{
    gint64 left = client->busy_until_ms - now_ms();
    return MAX(left, 0);
}

static const char *fix_for(unsigned status, const char *message)
{
    if (status == 401)
        return "; the cluster refused the credentials: log in again, or check the kubeconfig";
    if (status == 403 && strstr(message, " cannot "))
        return "; ask a cluster administrator for a role that allows it";
    return "";
}

bool kube_check_response(const HttpResponse *response, GError **error)
{
    if (http_response_ok(response))
        return true;
    KilnErrorCode code = http_status_error_code(response->status);
    g_autoptr(json_t) status = json_loadb(response->body, response->size, 0, NULL);
    const char *message = json_string_at(status, "message");
    if (message)
        return fail_with(error, code, "%s%s", message, fix_for(response->status, message));
    g_autofree char *start =
        g_utf8_make_valid(response->body, (gssize)MIN(strcspn(response->body, "\r\n"), 200));
    return fail_with(error, code, "the Kubernetes API answered HTTP %u%s%s%s", response->status,
                     *start ? ": " : "", start, fix_for(response->status, ""));
}

json_t *kube_request(KubeClient *client, const KubeRequest *request, GError **error)
{
    g_autofree char *body = request->body ? json_to_text(request->body) : NULL;
    g_autofree char *accept = g_strconcat("Accept: ", request->accept ?: "application/json", NULL);
    g_autofree char *type =
        g_strconcat("Content-Type: ", request->content_type ?: "application/json", NULL);
    HttpClientRequest http = {
        .method = request->method,
        .url = request->path,
        .headers = (const char *const[]){accept, body ? type : NULL, NULL},
        .body = body,
        .body_size = body ? strlen(body) : 0,
        .timeout_ms = request->timeout_ms ?: DEFAULT_TIMEOUT_MS,
        .idle_timeout_ms = request->timeout_ms ?: DEFAULT_TIMEOUT_MS,
        .max_bytes = MAX_ANSWER_BYTES,
        .cancel = request->cancel,
    };
    g_autoptr(HttpResponse) response = kube_send(client, &http, error);
    if (!response || !kube_check_response(response, error))
        return NULL;
    json_error_t problem;
    json_t *answer = json_loadb(response->body, response->size, JSON_ALLOW_NUL, &problem);
    if (!answer)
        fail_with(error, KILN_ERROR_INVALID,
                  "%s did not answer with JSON (%s); is it a Kubernetes API server?",
                  kube_config_server(client->config), problem.text);
    return answer;
}

json_t *kube_get(KubeClient *client, const char *path, GError **error)
{
    return kube_request(client, &(KubeRequest){.path = path}, error);
}

json_t *kube_create(KubeClient *client, const char *path, const json_t *object, GError **error)
{
    return kube_request(client, &(KubeRequest){.path = path, .body = object}, error);
}

json_t *kube_merge_patch(KubeClient *client, const char *path, const json_t *patch, GError **error)
{
    KubeRequest request = {
        .method = "PATCH", .path = path, .body = patch, .content_type = KUBE_MERGE_PATCH};
    return kube_request(client, &request, error);
}

GString *kube_query_path(const KubeQuery *query)
{
    GString *path = g_string_new(query->path);
    url_append_query(path, "labelSelector", query->label_selector);
    url_append_query(path, "fieldSelector", query->field_selector);
    return path;
}

const char *kube_query_accept(const KubeQuery *query, bool list)
{
    if (!query->metadata_only)
        return "application/json";
    return list ? METADATA_AS("PartialObjectMetadataList") : METADATA_AS("PartialObjectMetadata");
}

char *kube_list_each(KubeClient *client, const KubeQuery *query, const Cancel *cancel,
                     void (*visit)(json_t *object, void *data), void *data, GError **error)
{
    g_autofree char *next = NULL;
    while (true) {
        g_autoptr(GString) path = kube_query_path(query);
        url_append_query(path, "limit", PAGE_SIZE);
        url_append_query(path, "continue", next);
        url_append_query(path, "resourceVersion", query->from_cache && !next ? "0" : NULL);
        KubeRequest request = {
            .path = path->str, .accept = kube_query_accept(query, true), .cancel = cancel};
        g_autoptr(json_t) page = kube_request(client, &request, error);
        if (!page)
            return NULL;
        if (!json_at(page, "items")) {
            fail_with(error, KILN_ERROR_INVALID, "the answer to %s is not a list", query->path);
            return NULL;
        }
        size_t i;
        json_t *object;
        json_array_foreach (json_at(page, "items"), i, object)
            visit(object, data);

        g_free(next);
        next = g_strdup(json_string_at(page, "metadata.continue"));
        if (!next || !*next)
            return g_strdup(json_string_at(page, "metadata.resourceVersion") ?: "");
    }
}

static void collect(json_t *object, void *array)
{
    json_object_del(json_at(object, "metadata"), "managedFields");
    json_array_append(array, object);
}

json_t *kube_list(KubeClient *client, const KubeQuery *query, GError **error)
{
    g_autoptr(json_t) objects = json_array();
    g_autofree char *version = kube_list_each(client, query, NULL, collect, objects, error);
    return version ? g_steal_pointer(&objects) : NULL;
}
