#include "cli/remote/remote.h"

#include "cli/remote/account.h"
#include "cli/remote/token.h"

/* A large merge sends nothing until it is done. That the collector is there is known by then. */
#define ANSWER_TIMEOUT_MS 300000

struct Remote {
    const Args *args;
    const Cancel *cancel;
    const char *url; /* NULL to go through the cluster */
    KubeClient *kube;
    Route *route;
    char *token; /* the user's own choice */
    Account *account;
    GError *account_error; /* why requests go without a token */
};

Remote *remote_new(const Args *args, const Cancel *cancel)
{
    Remote *remote = g_new0(Remote, 1);
    remote->args = args;
    remote->cancel = cancel;
    remote->url = args_text(args, "collector");

    /* A flag that names a cluster beats the environment. */
    const char *from_environment = g_getenv("KILN_COLLECTOR");
    if (!remote->url && from_environment && *from_environment && !args_given(args, "context") &&
        !args_given(args, "kubeconfig"))
        remote->url = from_environment;
    return remote;
}

void remote_free(Remote *remote)
{
    remote_disconnect(remote);
    g_clear_pointer(&remote->kube, kube_client_free);
    g_free(remote->token);
    g_clear_error(&remote->account_error);
    g_free(remote);
}

bool remote_is_direct(const Remote *remote)
{
    return remote->url != NULL;
}

KubeClient *remote_kube(Remote *remote, GError **error)
{
    if (remote->kube)
        return remote->kube;
    g_autoptr(GError) cause = NULL;
    remote->kube = kube_client_open(args_text(remote->args, "kubeconfig"),
                                    args_text(remote->args, "context"), &cause);
    bool offer_url = !remote->url && g_error_matches(cause, KILN_ERROR, KILN_ERROR_NOT_FOUND);
    if (cause)
        fail_with(error, KILN_ERROR_FAILED, "%s%s", cause->message,
                  offer_url ? "; with no cluster, pass --collector URL" : "");
    return remote->kube;
}

bool remote_namespace(Remote *remote, const char **namespace, GError **error)
{
    /* As in kubectl, -A beats -n, and an empty -n is none. */
    const char *given = args_text(remote->args, "namespace");
    bool all = args_switch(remote->args, "all-namespaces");
    *namespace = !all && given && *given ? given : NULL;
    if (*namespace || all || remote->url)
        return true;

    KubeClient *kube = remote_kube(remote, error);
    if (kube)
        *namespace = kube_config_namespace(kube_client_config(kube));
    return kube != NULL;
}

/* A file may have rotated, but a pipe can be read only once. */
static bool read_given_token(Remote *remote, GError **error)
{
    const char *path = args_text(remote->args, "token-file");
    if (remote->token && !(path && g_file_test(path, G_FILE_TEST_IS_REGULAR)))
        return true;
    char *token = NULL;
    if (!token_from_user(remote->args, &token, remote->token ? NULL : error))
        return remote->token != NULL; /* it is being written, and the last may still serve */
    g_free(remote->token);
    remote->token = token;
    return true;
}

bool remote_token(Remote *remote, const char **token, GError **error)
{
    if (!read_given_token(remote, error))
        return false;
    *token = remote->token;
    /* The cluster's tokens go to a URL only when the user asks for that. */
    if (*token || (remote->url && !args_given(remote->args, "service-account")))
        return true;

    if (!remote->account && remote_kube(remote, error))
        remote->account = account_new(remote->args, remote->kube, remote->cancel, error);
    if (!remote->account)
        return false;
    g_clear_error(&remote->account_error);
    *token = account_token(remote->account, time_now(), &remote->account_error);

    /* The collector may need no token, so the default account's failure waits for its answer. */
    if (*token || account_is_default(remote->account))
        return true;
    g_propagate_error(error, g_steal_pointer(&remote->account_error));
    return false;
}

Route *remote_route(Remote *remote, GError **error)
{
    if (!remote->route && remote->url)
        remote->route = route_to_url(remote->args, remote->url, remote->cancel, error);
    else if (!remote->route && remote_kube(remote, error))
        remote->route = route_through_cluster(remote->args, remote->kube, remote->cancel, error);
    return remote->route;
}

void remote_disconnect(Remote *remote)
{
    g_clear_pointer(&remote->route, route_free);
    g_clear_pointer(&remote->account, account_free); /* it may have been made anew */
}

static KilnErrorCode code_named(const char *name)
{
    static const char *const names[] = {
        [KILN_ERROR_USAGE] = "usage",
        [KILN_ERROR_INVALID] = "invalid",
        [KILN_ERROR_NOT_FOUND] = "not_found",
        [KILN_ERROR_UNAUTHENTICATED] = "unauthenticated",
        [KILN_ERROR_DENIED] = "denied",
        [KILN_ERROR_LIMIT] = "limit",
        [KILN_ERROR_UNAVAILABLE] = "unavailable",
        [KILN_ERROR_CANCELLED] = "cancelled",
    };
    for (size_t code = 0; name && code < G_N_ELEMENTS(names); code++)
        if (g_strcmp0(name, names[code]) == 0)
            return code;
    return KILN_ERROR_FAILED;
}

bool remote_fail(const Remote *remote, const json_t *refusal, GError **error)
{
    KilnErrorCode code = code_named(json_string_at(refusal, "code"));
    const char *message = json_string_at(refusal, "error");
    if (code != KILN_ERROR_UNAUTHENTICATED)
        return fail_with(error, code, "%s", message);
    if (remote->account_error)
        return fail_with(error, remote->account_error->code, "%s", remote->account_error->message);
    if (remote->account)
        return fail_with(error, code, "the collector refused the account's token: %s", message);
    return fail_with(error, code,
                     "the collector %s (%s): pass %s with --token, --token-file or KILN_TOKEN",
                     remote->token ? "refused the token" : "needs a token", message,
                     remote->token ? "a valid one" : "one");
}

static bool check_response(const Remote *remote, const HttpResponse *response, GError **error)
{
    if (http_response_ok(response))
        return true;
    g_autoptr(json_t) body = json_loadb(response->body, response->size, 0, NULL);
    if (json_string_at(body, "error"))
        return remote_fail(remote, body, error);
    return fail_with(error, KILN_ERROR_FAILED,
                     "HTTP status %u came from something other than a Kiln collector: check the "
                     "address, and any proxy in front of it",
                     response->status);
}

HttpResponse *remote_send(Remote *remote, HttpClientRequest request, GBytes *body, GError **error)
{
    const char *token = NULL;
    if (!remote_token(remote, &token, error) || !remote_route(remote, error))
        return NULL;

    /* The service proxy removes Authorization. */
    g_autofree char *token_header = token ? g_strconcat("X-Kiln-Token: ", token, NULL) : NULL;
    const char *headers[] = {"Content-Type: application/octet-stream", token_header, NULL};
    request.method = body ? "POST" : "GET";
    request.headers = body ? headers : headers + 1;
    request.idle_timeout_ms = ANSWER_TIMEOUT_MS;
    request.cancel = remote->cancel;
    if (body)
        request.body = g_bytes_get_data(body, &request.body_size);
    return route_send(remote->route, &request, error);
}

GBytes *remote_request(Remote *remote, const char *path, GBytes *body, GError **error)
{
    g_autoptr(HttpResponse) response =
        remote_send(remote, (HttpClientRequest){.url = path}, body, error);
    if (!response || !check_response(remote, response, error))
        return NULL;
    HttpResponse *owner = g_steal_pointer(&response);
    return g_bytes_new_with_free_func(owner->body, owner->size, (GDestroyNotify)http_response_free,
                                      owner);
}

bool remote_download(Remote *remote, const char *path, HttpDataFunc take, void *data,
                     GError **error)
{
    g_autoptr(HttpResponse) response = remote_send(
        remote, (HttpClientRequest){.url = path, .on_data = take, .data = data}, NULL, error);
    return response && check_response(remote, response, error);
}

json_t *remote_request_json(Remote *remote, const char *path, GBytes *body, GError **error)
{
    g_autoptr(GBytes) bytes = remote_request(remote, path, body, error);
    if (!bytes)
        return NULL;
    json_t *answer = json_loadb(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0, NULL);
    if (!answer)
        fail_with(error, KILN_ERROR_INVALID,
                  "the answer is not JSON, so it is not from a Kiln collector: check the address");
    return answer;
}
