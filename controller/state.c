#include "controller/state.h"

void state_init(State *state, const Settings *settings)
{
    *state = (State){.settings = *settings};
    state->services_by_namespace =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_slist_free);
}

void state_clear(State *state)
{
    g_hash_table_unref(state->services_by_namespace);
}

static int compare_services(const void *a, const void *b)
{
    return strcmp(((const ServiceInfo *)a)->name, ((const ServiceInfo *)b)->name);
}

void state_index_service(State *state, const ServiceInfo *before, const ServiceInfo *after)
{
    const char *namespace = (before ?: after)->namespace;
    g_autofree void *old_key = NULL;
    void *list = NULL;
    g_hash_table_steal_extended(state->services_by_namespace, namespace, &old_key, &list);
    list = g_slist_remove(list, before);
    if (after)
        list = g_slist_insert_sorted(list, (void *)after, compare_services);
    if (list)
        g_hash_table_insert(state->services_by_namespace, g_strdup(namespace), list);
}

const GSList *state_services(const State *state, const char *namespace)
{
    return g_hash_table_lookup(state->services_by_namespace, namespace);
}

const void *state_get(const State *state, Kind kind, const char *namespace, const char *name)
{
    if (!name)
        return NULL;
    g_autofree char *key = namespace ? g_strconcat(namespace, "/", name, NULL) : NULL;
    return g_hash_table_lookup(state->objects[kind], key ?: name);
}

bool state_allows_namespace(const State *state, const char *namespace)
{
    const char *const *included = state->settings.included;
    const char *const *excluded = state->settings.excluded;
    return (!included || !*included || g_strv_contains(included, namespace)) &&
           !(excluded && g_strv_contains(excluded, namespace));
}

bool state_allows_pod(const State *state, const PodInfo *pod)
{
    return state_allows_namespace(state, pod->namespace) && !pod_opts_out(pod);
}

Each state_each(const State *state, Kind kind)
{
    Each each = {0};
    g_hash_table_iter_init(&each.iterator, state->objects[kind]);
    return each;
}

bool each_next(Each *each, void *item_pointer)
{
    return g_hash_table_iter_next(&each->iterator, (void **)&each->key, item_pointer);
}
