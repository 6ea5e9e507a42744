#include "cli/ui/upstream.h"

struct Upstream {
    const Args *args;
    const Cancel *cancel;
    GAsyncQueue *idle; /* of Remote */
};

Upstream *upstream_new(const Args *args, const Cancel *cancel, GError **error)
{
    g_autoptr(Upstream) upstream = g_new(Upstream, 1);
    *upstream = (Upstream){args, cancel, g_async_queue_new_full((GDestroyNotify)remote_free)};
    Remote *remote = upstream_borrow(upstream);
    g_autoptr(json_t) status = remote_request_json(remote, "/api/v1/status", NULL, error);
    upstream_return(upstream, remote, status != NULL);
    return status ? g_steal_pointer(&upstream) : NULL;
}

void upstream_free(Upstream *upstream)
{
    g_async_queue_unref(upstream->idle);
    g_free(upstream);
}

Remote *upstream_borrow(Upstream *upstream)
{
    Remote *remote = g_async_queue_try_pop(upstream->idle);
    return remote ? remote : remote_new(upstream->args, upstream->cancel);
}

void upstream_return(Upstream *upstream, Remote *remote, bool worked)
{
    if (!worked)
        remote_disconnect(remote);
    g_async_queue_push_front(upstream->idle, remote);
}
