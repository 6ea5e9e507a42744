#include "collector/api/handlers.h"
#include "lib/profile/view_json.h"

static json_t *only_members(const json_t *object, const char *const *names)
{
    json_t *part = json_object();
    for (; *names; names++)
        json_object_set(part, *names, json_object_get(object, *names));
    return part;
}

/* The node's own facts and the caller's pods. Its counters would tell of other pods' work. */
static json_t *limited_report(const json_t *report, const Scope *scope)
{
    json_t *part =
        only_members(report, (const char *[]){"version", "ready", "problem", "kernel", "unwinder",
                                              "warnings", "missing_capabilities", NULL});
    json_t *targets = json_array(), *target;
    json_int_t samples = 0;
    size_t index;
    json_array_foreach (json_at(report, "targets"), index, target) {
        if (scope_allows(scope, json_string_at(target, "namespace"))) {
            json_array_append(targets, target);
            samples += json_integer_value(json_at(target, "samples"));
        }
    }
    json_object_update_new(part, json_pack("{s:o, s:I}", "targets", targets, "samples", samples));
    return part;
}

static json_t *limited_agent(const json_t *agent, const Scope *scope)
{
    json_t *part = only_members(
        agent, (const char *[]){"node", "connected", "silent", "finished", "last_seen", NULL});
    const json_t *report = json_at(agent, "status");
    json_object_set_new(part, "status",
                        json_is_object(report) ? limited_report(report, scope) : json_null());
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
        json_array_append_new(nodes, limited_agent(json_array_get(agents, i), scope));
    json_object_set_new(status, "namespaces", namespaces);
    json_object_set_new(status, "store",
                        only_members(store, (const char *[]){"engine", "retention", NULL}));
    json_object_set_new(status, "agents", nodes);
}

static json_t *scrapes_in_scope(const json_t *scrapes, const Scope *scope)
{
    json_t *part = only_members(scrapes, (const char *[]){"problem", NULL});
    json_t *endpoints = json_add_array(part, "endpoints"), *endpoint;
    size_t index;
    json_array_foreach (json_at(scrapes, "endpoints"), index, endpoint)
        if (scope_allows(scope, json_string_at(endpoint, "namespace")))
            json_array_append(endpoints, endpoint);
    return part;
}

bool handle_status(ApiCall *call, GError **error)
{
    if (!params_check(call->params, error))
        return false;
    Collector *collector = call->collector;
    g_autoptr(json_t) store = store_status(collector->store);
    g_autoptr(json_t) own = collector_report(collector);
    g_autoptr(json_t) report =
        collector->fleet ? fleet_status(collector->fleet, own) : json_incref(own);

    g_autoptr(json_t) status = only_members(report, (const char *[]){"version", "started", NULL});
    json_object_set_new(status, "now", time_json(call->context.now));
    if (call->scope->namespaces) {
        add_limited_status(status, call->scope, store, json_at(report, "agents"));
    } else {
        json_object_update_new(status, json_pack("{s:n, s:O}", "namespaces", "store", store));
        json_object_update_new(
            status, only_members(report, (const char *[]){"agents", "live", "collectors", NULL}));
    }
    if (json_at(report, "scrapes"))
        json_object_set_new(status, "scrapes",
                            scrapes_in_scope(json_at(report, "scrapes"), call->scope));
    http_respond_json(call->request, 200, status);
    return true;
}
