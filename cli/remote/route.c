#include "cli/remote/route.h"

#include <signal.h>
#include <string.h>

#include "cli/frame/report.h"
#include "cli/remote/port_forward.h"

/* Each way of failing adds up to less than 10 s. A firewall makes the proxy hang, not refuse. */
#define URL_TIMEOUT_MS 8000
#define PROXY_TIMEOUT_MS 3000
#define API_SERVER_TIMEOUT_MS 5000
#define PORT_FORWARD_TIMEOUT_MS 9000 /* less the time that the proxy hung */

struct Route {
    const Args *args;
    KubeClient *kube;     /* NULL for a URL */
    PortForward *forward; /* NULL unless the proxy was given up */
    char *base;           /* a URL or, for the proxy, a path on the API server */
    HttpClient *http;
    char *service_host; /* the name in the collector's certificate, for a port-forward */
    bool proxy_hung;
};

static bool is_proxy(const Route *route)
{
    return route->kube && !route->forward;
}

static Route *route_new(const Args *args, KubeClient *kube, char *base)
{
    Route *route = g_new(Route, 1);
    *route = (Route){.args = args, .kube = kube, .base = base, .http = http_client_new()};
    return route;
}

void route_free(Route *route)
{
    http_client_free(route->http);
    g_clear_pointer(&route->forward, port_forward_free);
    g_free(route->base);
    g_free(route->service_host);
    g_free(route);
}

const char *route_name(const Route *route)
{
    return is_proxy(route) ? "service proxy" : route->forward ? "port-forward" : "URL";
}

/* A port-forward ends inside the collector's pod, by way of the verified API server, so there the
 * certificate is checked only on request. */
static HttpTls direct_tls(const Route *route)
{
    const char *ca_file = args_text(route->args, "ca-file");
    return (HttpTls){.ca_file = ca_file,
                     .server_name = route->service_host,
                     .insecure = route->forward && !ca_file};
}

static const char *direct_proxy(const Route *route)
{
    return route->forward ? "" : NULL;
}

static HttpResponse *send_once(Route *route, const HttpClientRequest *request, GError **error)
{
    g_autofree char *url = g_strconcat(route->base, request->url, NULL);
    HttpClientRequest sent = *request;
    sent.url = url;
    if (is_proxy(route))
        return kube_send(route->kube, &sent, error);
    sent.tls = direct_tls(route);
    sent.proxy = direct_proxy(route);
    return http_client_send(route->http, &sent, error);
}

/* The message of the API server's own refusal, or NULL if the response is the collector's. */
static char *api_server_refusal(const HttpResponse *response)
{
    if (http_response_ok(response))
        return NULL;
    g_autoptr(json_t) body = json_loadb(response->body, response->size, 0, NULL);
    if (g_strcmp0(json_string_at(body, "kind"), "Status") != 0)
        return NULL;
    return g_strdup(json_string_at(body, "message") ? json_string_at(body, "message") : "refused");
}

/* Asked, not tried: kubectl gives up a port-forward whose connection is reset. */
static bool service_has_tls(const Route *route, const char *namespace)
{
    g_autofree char *path = kube_path("v1", namespace, "services", COLLECTOR_SERVICE);
    KubeRequest request = {.path = path, .timeout_ms = PROXY_TIMEOUT_MS};
    g_autoptr(json_t) service = kube_request(route->kube, &request, NULL);
    const json_t *port = json_array_get(json_at(service, "spec.ports"), 0);
    return g_strcmp0(json_string_at(port, "name"), "https") == 0;
}

/* `proxy_status` is how the proxy refused, or 0. */
static bool start_port_forward(Route *route, unsigned proxy_status, GError **error)
{
    g_autoptr(GError) cause = NULL;
    unsigned timeout_ms = PORT_FORWARD_TIMEOUT_MS - (route->proxy_hung ? PROXY_TIMEOUT_MS : 0);
    route->forward =
        port_forward_start(route->args, COLLECTOR_SERVICE, COLLECTOR_PORT, timeout_ms, &cause);
    const char *namespace = args_text(route->args, "kiln-namespace");
    if (route->forward) {
        bool tls = service_has_tls(route, namespace);
        route->service_host = tls ? g_strdup_printf(COLLECTOR_SERVICE ".%s.svc", namespace) : NULL;
        g_free(route->base);
        route->base = g_strdup_printf("%s://127.0.0.1:%u", tls ? "https" : "http",
                                      port_forward_local_port(route->forward));
        return true;
    }

    if (proxy_status == 403)
        return fail_with(error, KILN_ERROR_DENIED,
                         "you may not reach the collector in namespace %s: ask for \"get\" and "
                         "\"create\" on services/proxy there (port-forward failed too: %s)",
                         namespace, cause->message);
    fail_with(error, KILN_ERROR_UNAVAILABLE,
              "cannot reach the collector in namespace %s by %sport-forward (%s): run \"%s "
              "check\", or pass --collector URL",
              namespace, args_switch(route->args, "port-forward") ? "" : "proxy or by ",
              cause->message, program_name());
    if (strstr(cause->message, "pods/portforward"))
        error_hint(error, "with ClickHouse, a team may port-forward only if the chart has "
                          "access.teamsForwardToAnyPod=true");
    return false;
}

/* Moves to a port-forward, unless the refusal shows that it would fail too. */
static bool handle_refusal(Route *route, const HttpResponse *response, const char *refusal,
                           GError **error)
{
    const char *namespace = args_text(route->args, "kiln-namespace");
    if (response->status == 401)
        return kube_check_response(response, error);
    if (response->status == 404)
        return fail_with(error, KILN_ERROR_NOT_FOUND,
                         "no collector in namespace %s: install Kiln's Helm chart there, or pass "
                         "--kiln-namespace NAME or --collector URL",
                         namespace);
    if (strstr(refusal, "no endpoints available"))
        return fail_with(error, KILN_ERROR_UNAVAILABLE,
                         "the collector in namespace %s has no ready pod: see why with \"kubectl "
                         "-n %s describe pod -l app.kubernetes.io/component=collector\"",
                         namespace, namespace);
    return start_port_forward(route, response->status, error);
}

HttpResponse *route_send(Route *route, const HttpClientRequest *request, GError **error)
{
    g_autoptr(HttpResponse) response = send_once(route, request, error);
    g_autofree char *refusal = response && is_proxy(route) ? api_server_refusal(response) : NULL;
    if (!refusal)
        return g_steal_pointer(&response);

    /* A write that broke off on its way may have been stored, so it is not sent again. */
    if (request->body && response->status >= 500) {
        kube_check_response(response, error);
        return NULL;
    }
    return handle_refusal(route, response, refusal, error) ? send_once(route, request, error)
                                                           : NULL;
}

Route *route_to_url(const Args *args, const char *url, const Cancel *cancel, GError **error)
{
    char *base = g_strstrip(g_strconcat(strstr(url, "://") ? "" : "http://", url, NULL));
    for (size_t length = strlen(base); length && base[length - 1] == '/'; length--)
        base[length - 1] = '\0';
    g_autoptr(Route) route = route_new(args, NULL, base);

    g_autoptr(GError) cause = NULL;
    HttpClientRequest probe = {.url = "/healthz", .timeout_ms = URL_TIMEOUT_MS, .cancel = cancel};
    g_autoptr(HttpResponse) response = send_once(route, &probe, &cause);
    if (response)
        return g_steal_pointer(&route);
    fail_with(error, cause->code, "no collector answers (%s): %s", cause->message,
              cause->code == KILN_ERROR_FAILED ? "check --collector and --ca-file"
                                               : "check --collector, and that it is running");
    return NULL;
}

/* Tells a silent proxy from a silent cluster. Replaces `*error`. */
static bool api_server_answers(KubeClient *kube, const Cancel *cancel, GError **error)
{
    g_clear_error(error);
    HttpClientRequest request = {
        .url = "/version", .timeout_ms = API_SERVER_TIMEOUT_MS, .cancel = cancel};
    g_autoptr(HttpResponse) response = kube_send(kube, &request, error);
    return response != NULL;
}

static char *proxy_base(const Args *args, const char *scheme_prefix)
{
    g_autofree char *services =
        kube_path("v1", args_text(args, "kiln-namespace"), "services", NULL);
    return g_strdup_printf("%s/%s%s:%d/proxy", services, scheme_prefix, COLLECTOR_SERVICE,
                           COLLECTOR_PORT);
}

/* The proxy answers 503 when a collector with TLS drops a plain request. */
static HttpResponse *probe_proxy(Route *route, const Cancel *cancel, GError **error)
{
    HttpClientRequest probe = {.url = "/healthz", .timeout_ms = PROXY_TIMEOUT_MS, .cancel = cancel};
    g_autoptr(HttpResponse) plain = send_once(route, &probe, error);
    if (!plain || plain->status != 503)
        return g_steal_pointer(&plain);
    g_free(route->base);
    route->base = proxy_base(route->args, "https:");
    return send_once(route, &probe, error);
}

Route *route_through_cluster(const Args *args, KubeClient *kube, const Cancel *cancel,
                             GError **error)
{
    g_autoptr(Route) route = route_new(args, kube, proxy_base(args, ""));
    if (args_switch(args, "port-forward"))
        return start_port_forward(route, 0, error) ? g_steal_pointer(&route) : NULL;

    int64_t start = g_get_monotonic_time();
    g_autoptr(GError) cause = NULL;
    g_autoptr(HttpResponse) response = probe_proxy(route, cancel, &cause);
    route->proxy_hung = g_error_matches(cause, KILN_ERROR, KILN_ERROR_UNAVAILABLE) &&
                        g_get_monotonic_time() - start > PROXY_TIMEOUT_MS * 900;
    if (route->proxy_hung && api_server_answers(kube, cancel, &cause))
        return start_port_forward(route, 0, error) ? g_steal_pointer(&route) : NULL;
    if (!response) {
        fail_with(error, cause->code,
                  "%s; check the cluster and --context, or pass --collector URL", cause->message);
        return NULL;
    }

    g_autofree char *refusal = api_server_refusal(response);
    if (refusal && !handle_refusal(route, response, refusal, error))
        return NULL;
    return g_steal_pointer(&route);
}

WebSocket *route_websocket(Route *route, const char *path, GError **error)
{
    signal(SIGPIPE, SIG_IGN);
    WebSocketOptions options = {.url = route->base, .path = path};
    if (!is_proxy(route)) {
        options.tls = direct_tls(route);
        options.proxy = direct_proxy(route);
        return websocket_new(&options, error);
    }

    KubeConfig *config = kube_client_config(route->kube);
    g_autoptr(KubeCredentials) credentials = kube_config_credentials(config, error);
    if (!credentials)
        return NULL;
    g_autofree char *url = g_strconcat(kube_config_server(config), route->base, NULL);
    options.url = url;
    options.headers = (const char *const *)credentials->headers;
    options.proxy = kube_config_proxy(config);
    options.tls = credentials->tls;
    return websocket_new(&options, error);
}
