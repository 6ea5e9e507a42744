#include "cli/remote/teams.h"

/* The chart gives a team's members a rule in Kiln's namespace that grants nothing, and is there to
 * be read back: its resources are "teams/NAMESPACE", and its one name is the team's account. */
#define TEAM_RESOURCE "teams/"
#define ACCOUNT_PREFIX "kiln-team-"

static json_t *ask(const TeamSearch *search, const char *path, const json_t *body)
{
    KubeRequest request = {
        .path = path, .body = body, .timeout_ms = search->timeout_ms, .cancel = search->cancel};
    return kube_request(search->kube, &request, NULL);
}

static void add_once(GPtrArray *accounts, const char *account)
{
    if (!g_ptr_array_find_with_equal_func(accounts, account, g_str_equal, NULL))
        g_ptr_array_add(accounts, g_strdup(account));
}

/* A NULL `namespace` stands for any. */
static void add_from_rules(const json_t *review, const char *namespace, GPtrArray *accounts)
{
    size_t i, j;
    const json_t *rule, *resource;
    json_array_foreach (json_at(review, "status.resourceRules"), i, rule) {
        const char *group = json_string_value(json_array_get(json_at(rule, "apiGroups"), 0));
        const char *account = json_string_value(json_array_get(json_at(rule, "resourceNames"), 0));
        if (g_strcmp0(group, "kiln.dev") != 0 || !account)
            continue;
        json_array_foreach (json_at(rule, "resources"), j, resource) {
            const char *name = json_string_value(resource) ?: "";
            if (g_str_has_prefix(name, TEAM_RESOURCE) &&
                (!namespace || g_str_equal(name + strlen(TEAM_RESOURCE), namespace)))
                add_once(accounts, account);
        }
    }
}

/* Whoever may edit a namespace may use its accounts, without being named as a member. */
static void add_from_namespace(const TeamSearch *search, GPtrArray *accounts)
{
    g_autofree char *path = kube_path("v1", search->namespace, "serviceaccounts", NULL);
    g_autoptr(GString) query = kube_query_path(&(KubeQuery){path, "app.kubernetes.io/name=kiln"});
    g_autoptr(json_t) list = ask(search, query->str, NULL);
    size_t index;
    const json_t *item;
    json_array_foreach (json_at(list, "items"), index, item) {
        const char *name = json_string_at(item, "metadata.name") ?: "";
        g_autofree char *account = g_strconcat(search->namespace, "/", name, NULL);
        if (g_str_has_prefix(name, ACCOUNT_PREFIX))
            add_once(accounts, account);
    }
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *teams_find_accounts(const TeamSearch *search)
{
    g_autoptr(json_t) question =
        json_pack("{s:{s:s}}", "spec", "namespace", search->kiln_namespace);
    g_autoptr(json_t) review =
        ask(search, "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", question);
    GPtrArray *accounts = g_ptr_array_new_with_free_func(g_free);
    add_from_rules(review, search->namespace, accounts);
    g_ptr_array_sort(accounts, by_name);
    if (!accounts->len)
        add_from_namespace(search, accounts);
    add_from_rules(review, NULL, accounts);
    return accounts;
}
