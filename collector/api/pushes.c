/* What Pyroscope's SDKs send. */
#include "collector/api/handlers.h"
#include "lib/net/server/connect.h"
#include "lib/push/push.h"

static bool store_push(ApiCall *call, GPtrArray *(*decode)(const Push *, GError **), GError **error)
{
    Push push = push_from_request(call->request);
    g_autoptr(GPtrArray) profiles = decode(&push, error);
    if (!profiles)
        return false;
    for (unsigned i = 0; i < profiles->len; i++)
        if (!scope_claim(call->scope, ((Profile *)profiles->pdata[i])->labels, error))
            return false;
    return collector_deposit(call->collector, profiles, error);
}

bool handle_ingest(ApiCall *call, GError **error)
{
    if (!store_push(call, push_decode_ingest, error))
        return false;
    g_autoptr(GBytes) nothing = g_bytes_new(NULL, 0);
    http_respond(call->request, 200, "text/plain", nothing);
    return true;
}

bool handle_push(ApiCall *call, GError **error)
{
    if (!store_push(call, push_decode_rpc, error))
        return false;
    connect_respond_empty(call->request);
    return true;
}
