#include "collector/api/api.h"

#include "collector/api/routes.h"
#include "collector/memory/work.h"
#include "lib/net/server/connect.h"
#include "lib/web/serve.h"

static void call_free(ApiCall *call)
{
    g_clear_pointer(&call->scope, scope_free);
    g_clear_pointer(&call->params, params_free);
    g_clear_pointer(&call->seal, seal_free);
    g_free(call->caller);
    g_free(call->token);
    g_free(call);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ApiCall, call_free)

static char *basic_password(const char *encoded)
{
    size_t length;
    g_autofree char *pair = (char *)g_base64_decode(encoded, &length);
    const char *colon = length ? memchr(pair, ':', length) : NULL;
    return colon ? g_strndup(colon + 1, length - (colon + 1 - pair)) : NULL;
}

static char *presented_token(const HttpRequest *request)
{
    const char *token = http_request_header(request, "X-Kiln-Token");
    const char *authorization = http_request_header(request, "Authorization");
    if (token && *token)
        return g_strstrip(g_strdup(token));
    if (authorization && g_ascii_strncasecmp(authorization, "Bearer ", strlen("Bearer ")) == 0)
        return g_strstrip(g_strdup(authorization + strlen("Bearer ")));
    if (authorization && g_ascii_strncasecmp(authorization, "Basic ", strlen("Basic ")) == 0)
        return basic_password(authorization + strlen("Basic "));
    return NULL;
}

static const Route *find_route(const char *method, const char *path)
{
    method = g_str_equal(method, "HEAD") ? "GET" : method;
    for (const Route *route = ROUTES; route->path; route++)
        if (g_str_equal(route->path, path) && g_str_equal(route->method, method))
            return route;
    return NULL;
}

/* Answers a browser's preflight, a wrong method or a wrong path. */
static void answer_unrouted(HttpRequest *request)
{
    const char *path = http_request_path(request);
    g_autoptr(GString) methods = g_string_new(NULL);
    g_autoptr(GString) routes = g_string_new(NULL);
    for (const Route *route = ROUTES; route->path; route++) {
        if (g_str_equal(route->path, path))
            g_string_append_printf(methods, "%s%s", methods->len ? ", " : "", route->method);
        if (g_str_has_prefix(route->path, "/api/"))
            g_string_append_printf(routes, "%s%s %s", routes->len ? ", " : "", route->method,
                                   route->path);
    }
    if (!methods->len) {
        http_refuse(request, KILN_ERROR_NOT_FOUND, "there is no %s; the API has %s", path,
                    routes->str);
        return;
    }
    http_add_header(request, "Allow", methods->str);
    g_autoptr(GError) error =
        g_error_new(KILN_ERROR, KILN_ERROR_USAGE, "%s takes only %s", path, methods->str);
    g_autoptr(json_t) body = http_error_json(error);
    g_autoptr(GBytes) nothing = g_bytes_new(NULL, 0);
    if (g_str_equal(http_request_method(request), "OPTIONS"))
        http_respond(request, 204, "text/plain", nothing);
    else
        http_respond_json(request, 405, body);
}

static void respond_with_error(const Route *route, HttpRequest *request, const GError *error)
{
    (route->connect ? connect_respond_error : http_respond_error)(request, error);
}

static bool client_left(void *request)
{
    return http_request_cancelled(request);
}

static bool respond_with_answer(ApiCall *call, GError **error)
{
    g_autoptr(json_t) answer = call->route->answer(&call->context, call->params, error);
    if (answer)
        http_respond_json(call->request, 200, answer);
    return answer;
}

static bool attempt_call(void *data, GError **error)
{
    ApiCall *call = data;
    g_clear_pointer(&call->params, params_free);
    call->params = params_new(http_request_params(call->request));
    return (call->route->answer ? respond_with_answer : call->route->handler)(call, error) &&
           work_settle(error);
}

static void run_call(HttpRequest *request, void *data)
{
    ApiCall *call = data;
    call->request = request;
    call->context = (QueryContext){.store = call->collector->store,
                                   .ingest = call->collector->ingest,
                                   .scope = call->scope,
                                   .now = time_now(),
                                   .max_cost = call->collector->options->max_query_cost,
                                   .abandoned = client_left,
                                   .abandoned_data = request};

    g_autoptr(GError) error = NULL;
    Work work = {call->caller, call->route->lane != LANE_READ,
                 g_bytes_get_size(http_request_body(request)), client_left, request};
    if (work_run(&work, attempt_call, call, &error))
        return;
    if (error->domain != KILN_ERROR || error->code == KILN_ERROR_FAILED)
        g_warning("%s %s: %s", call->route->method, call->route->path, error->message);
    respond_with_error(call->route, request, error);
}

static Scope *check_caller(ApiCall *call, const HttpRequest *request, GError **error)
{
    Collector *collector = call->collector;
    const char *ticket = http_request_header(request, SEAL_HEADER);
    if (!ticket || call->route->permission != PERMISSION_PEER || !collector->fleet)
        return access_check(collector->access, call->token, call->route->permission, error);
    call->seal = fleet_admit(collector->fleet, ticket, error);
    return call->seal ? scope_new(NULL) : NULL;
}

/* All the pods of a namespace are one caller, though each has a token of its own. */
static char *name_caller(const ApiCall *call, const HttpRequest *request)
{
    if (call->scope->home)
        return g_strconcat("namespace ", call->scope->home, NULL);
    if (call->scope->user)
        return g_strconcat("user ", call->scope->user, NULL);
    if (call->token && call->route->permission != PERMISSION_NONE)
        return g_strconcat("token ", call->token, NULL);
    g_autofree char *address = http_request_peer(request);
    return g_strconcat("address ", address, NULL);
}

/* Takes the call. */
static void schedule(HttpRequest *request, ApiCall *call)
{
    call->caller = name_caller(call, request);
    /* A body arrives on the network thread, which must not stop to free caches. */
    const char *length = http_request_header(request, "Content-Length");
    if (length &&
        !memory_is_spare(MIN(g_ascii_strtoull(length, NULL, 10), call->route->max_body_bytes)))
        memory_reclaim();
    http_add_header(request, "Cache-Control", "no-store");
    http_request_assign(request, call->caller, call->route->lane);
    http_request_continue(request, call->route->max_body_bytes, run_call, call,
                          (GDestroyNotify)call_free);
}

/* Takes the call. A cluster's agents may have one token, and are held to no share of connections.
 */
static void open_socket(HttpRequest *request, ApiCall *call)
{
    Permission permission = call->route->permission;
    if (permission != PERMISSION_AGENT && permission != PERMISSION_PEER) {
        g_autofree char *caller = name_caller(call, request);
        http_request_assign(request, caller, LANE_READ);
    }
    http_request_upgrade(request, call->route->socket, call, (GDestroyNotify)call_free);
}

void api_admit(HttpRequest *request, void *data)
{
    Collector *collector = data;
    g_autoptr(GError) error = NULL;
    if (!origin_check(&collector->origins, request, &error)) {
        http_respond_error(request, error);
        return;
    }
    if (web_serve(request))
        return;
    const Route *route = find_route(http_request_method(request), http_request_path(request));
    if (!route) {
        answer_unrouted(request);
        return;
    }

    g_autoptr(ApiCall) call = g_new(ApiCall, 1);
    *call = (ApiCall){collector, route, presented_token(request)};
    call->scope = check_caller(call, request, &error);
    if (!call->scope)
        respond_with_error(route, request, error);
    else if (route->socket)
        open_socket(request, g_steal_pointer(&call));
    else
        schedule(request, g_steal_pointer(&call));
}
