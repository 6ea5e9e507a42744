#include "collector/api/call.h"

void call_recheck_socket(const ApiCall *call, WsPeer *peer)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Scope) scope =
        access_check(call->collector->access, call->token, call->route->permission, &error);
    if (!scope && error->code != KILN_ERROR_UNAVAILABLE)
        ws_peer_close(peer, WS_CLOSE_POLICY, error->message);
}
