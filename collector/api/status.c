#include "collector/api/handlers.h"
#include "collector/query/selection.h"

static json_t *only_members(const json_t *object, const char *const *names)
{
    json_t *part = json_object();
    for (; *names; names++)
        json_object_set(part, *names, json_object_get(object, *names));
    return part;
}

/* Lists what may be shown, so that a member added later stays hidden. */
static void add_limited_status(json_t *status, const Scope *scope, const json_t *store,
                               const json_t *agents)
{
    json_t *namespaces = json_array(), *nodes = json_array();
    for (char **name = scope->namespaces; *name; name++)
        json_array_append_new(namespaces, json_text(*name));
    for (size_t i = 0; i < json_array_size(agents); i++)
        json_array_append_new(
            nodes, only_members(json_array_get(agents, i),
                                (const char *[]){"node", "connected", "silent", "last_seen", NULL}));
    json_object_set_new(status, "namespaces", namespaces);
    json_object_set_new(status, "store",
                        only_members(store, (const char *[]){"engine", "retention", NULL}));
    json_object_set_new(status, "agents", nodes);
}

bool handle_status(ApiCall *call, GError **error)
{
    if (!params_check(call->params, error))
        return false;
    Collector *collector = call->collector;
    g_autoptr(json_t) store = store_status(collector->store);
    g_autoptr(json_t) agents = ingest_agents(collector->ingest);
    g_autoptr(json_t) status =
        json_pack("{s:s, s:o, s:o}", "version", KILN_VERSION, "started",
                  time_json(collector->started), "now", time_json(call->context.now));
    if (call->scope->namespaces)
        add_limited_status(status, call->scope, store, agents);
    else
        json_object_update_new(status,
                               json_pack("{s:n, s:O, s:O, s:o}", "namespaces", "store", store,
                                         "agents", agents, "live", live_status(collector->live)));
    http_respond_json(call->request, 200, status);
    return true;
}
