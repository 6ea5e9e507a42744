/* The routes by which the page signs in. They are the UI's own, and no part of the API. */
#include "collector/api/handlers.h"
#include "collector/memory/work.h"

bool handle_sign_in_ways(ApiCall *call, GError **error)
{
    g_autoptr(json_t) ways = json_pack("{s:s?}", "issuer", call->collector->options->oidc.issuer);
    http_respond_json(call->request, 200, ways);
    return true;
}

static bool take_step(ApiCall *call, SignInStep *step, GError **error)
{
    SignIn *sign_in = call->collector->sign_in;
    size_t size;
    const char *body = g_bytes_get_data(http_request_body(call->request), &size);
    g_autoptr(json_t) request = json_loadb(size ? body : "", size, 0, NULL);
    if (!json_is_object(request))
        return fail_with(error, KILN_ERROR_USAGE, "the body must be one JSON object");
    if (!sign_in)
        return fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                         "this collector has no company sign-in; it takes a token");
    /* A code or a refresh token works once, so a step must never be run again. */
    g_autoptr(json_t) answer = work_settle(error) ? step(sign_in, request, error) : NULL;
    if (answer)
        http_respond_json(call->request, 200, answer);
    return answer;
}

bool handle_sign_in_start(ApiCall *call, GError **error)
{
    return take_step(call, sign_in_start, error);
}

bool handle_sign_in_finish(ApiCall *call, GError **error)
{
    return take_step(call, sign_in_finish, error);
}

bool handle_sign_in_renew(ApiCall *call, GError **error)
{
    return take_step(call, sign_in_renew, error);
}

bool handle_sign_out(ApiCall *call, GError **error)
{
    return take_step(call, sign_in_end, error);
}
