#include "cli/ui/proxy.h"

#include "cli/ui/loan.h"
#include "cli/ui/relay.h"
#include "lib/base/secret.h"
#include "lib/formats/profile_file.h"
#include "lib/net/server/http_server.h"
#include "lib/net/server/origin.h"
#include "lib/web/serve.h"

#define API_PREFIX "/api/v1/"

struct Proxy {
    Loan loan;
    HttpServer *server;
};

static char *upstream_path(const HttpRequest *request)
{
    GString *path = g_string_new(http_request_path(request));
    const char *name;
    json_t *values;
    json_object_foreach (http_request_params(request), name, values)
        for (size_t i = 0; i < json_array_size(values); i++)
            url_append_query(path, name, json_string_value(json_array_get(values, i)));
    return g_string_free(path, FALSE);
}

/* Takes `response`. */
static void answer_with(HttpRequest *request, HttpResponse *response)
{
    static const char *const PASSED[] = {"cache-control", "content-disposition",
                                         "content-security-policy", "x-kiln-summary"};
    for (size_t i = 0; i < G_N_ELEMENTS(PASSED); i++)
        if (http_response_header(response, PASSED[i]))
            http_add_header(request, PASSED[i], http_response_header(response, PASSED[i]));

    const char *type = http_response_header(response, "content-type");
    g_autoptr(GBytes) body = g_bytes_new_with_free_func(
        response->body, response->size, (GDestroyNotify)http_response_free, response);
    http_respond(request, response->status, type ? type : "application/octet-stream", body);
}

static bool browser_left(void *request)
{
    return http_request_cancelled(request);
}

static void forward(HttpRequest *request, void *upstream)
{
    g_autofree char *path = upstream_path(request);
    bool posts = g_str_equal(http_request_method(request), "POST");
    HttpClientRequest call = {.url = path, .abandoned = browser_left, .abandoned_data = request};

    g_autoptr(GError) error = NULL;
    Remote *remote = upstream_borrow(upstream);
    HttpResponse *response =
        remote_send(remote, call, posts ? http_request_body(request) : NULL, &error);
    upstream_return(upstream, remote, response ? response->status != 401 : browser_left(request));
    if (response)
        answer_with(request, response);
    else
        http_respond_error(request, error);
}

/* Only plain names pass, so that no path can lead from the service proxy to the rest of the API
 * server, which the user's own credential would open. */
static bool is_api_path(const char *path)
{
    if (!g_str_has_prefix(path, API_PREFIX))
        return false;
    path += strlen(API_PREFIX);
    return *path && !path[strspn(path, G_CSET_a_2_z)];
}

/* Tells the sign-in page that neither a token nor a provider will help. */
static void answer_ways(HttpRequest *request)
{
    g_autoptr(json_t) ways = json_pack("{s:b}", "lent", true);
    http_respond_json(request, 200, ways);
}

static void admit(HttpRequest *request, void *data)
{
    Loan *loan = data;
    static const char *const METHODS[] = {"GET", "POST", NULL};
    const char *path = http_request_path(request), *method = http_request_method(request);
    g_autoptr(GError) error = NULL;
    if (!origin_check(&(OriginPolicy){.loopback = true}, request, &error))
        http_refuse(request, KILN_ERROR_DENIED, "only the UI's own pages on this machine may ask");
    else if (web_serve(request))
        return;
    else if (g_str_equal(path, "/auth/ways"))
        answer_ways(request);
    else if (!is_api_path(path) || !g_strv_contains(METHODS, method))
        http_refuse(request, KILN_ERROR_NOT_FOUND, "there is no %s %s", method, path);
    else if (g_str_equal(path, API_PREFIX "live"))
        http_request_upgrade(request, &RELAY_SOCKET, loan, NULL);
    else if (!loan_admit(loan, http_request_header(request, "X-Kiln-Token"), &error))
        http_respond_error(request, error);
    else
        http_request_continue(request, MAX_PROFILE_BYTES, forward, loan->upstream, NULL);
}

Proxy *proxy_start(Upstream *upstream, unsigned port, GError **error)
{
    g_autofree char *listen = g_strdup_printf("127.0.0.1:%u", port);
    Proxy *proxy = g_new(Proxy, 1);
    *proxy = (Proxy){{upstream, secret_new()}};
    HttpServerOptions options = {
        .listen = listen,
        .admit = admit,
        .data = &proxy->loan,
        .max_connections = 64,
        .workers = 4,
        .max_queued = 64,
        .max_buffered_bytes = 2 * MAX_PROFILE_BYTES,
        .ping_seconds = 20,
    };
    proxy->server = http_server_start(&options, port == PROXY_DEFAULT_PORT ? NULL : error);
    if (proxy->server)
        return proxy;
    proxy_free(proxy);
    return port == PROXY_DEFAULT_PORT ? proxy_start(upstream, 0, error) : NULL;
}

void proxy_free(Proxy *proxy)
{
    g_clear_pointer(&proxy->server, http_server_free);
    g_free(proxy->loan.key);
    g_free(proxy);
}

char *proxy_link(const Proxy *proxy)
{
    return g_strdup_printf("http://%s/#key=%s", http_server_address(proxy->server),
                           proxy->loan.key);
}

bool proxy_was_used(const Proxy *proxy)
{
    return proxy->loan.used;
}
