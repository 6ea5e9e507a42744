#include "collector/api/handlers.h"

bool handle_caller(ApiCall *call, GError **error)
{
    if (!params_check(call->params, error))
        return false;
    g_autoptr(json_t) caller = access_describe(call->collector->access, call->token, error);
    if (caller)
        http_respond_json(call->request, 200, caller);
    return caller;
}
