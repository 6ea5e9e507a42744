#include "cli/remote/resource.h"

#include <string.h>

const ResourceKind resource_kinds[] = {
    {"Pod", "po", "pods", "v1", MATCH_BY_LABEL, "pod"},
    {"Deployment", "deploy", "deployments", "apps/v1", MATCH_BY_WORKLOAD, "workload"},
    {"Service", "svc", "services", "v1", MATCH_IN_LIST, "services"},
    {"StatefulSet", "sts", "statefulsets", "apps/v1", MATCH_BY_WORKLOAD, "workload"},
    {"DaemonSet", "ds", "daemonsets", "apps/v1", MATCH_BY_WORKLOAD, "workload"},
    {"ReplicaSet", "rs", "replicasets", "apps/v1", MATCH_BY_POD_NAME, "pod"},
    {"Job", "job", "jobs", "batch/v1", MATCH_BY_LABEL, "job"},
    {"CronJob", "cj", "cronjobs", "batch/v1", MATCH_BY_WORKLOAD, "workload"},
    {"Node", "no", "nodes", "v1", MATCH_BY_LABEL, "node", .cluster_wide = true},
    {"Namespace", "ns", "namespaces", "v1", MATCH_BY_LABEL, "namespace", .cluster_wide = true},
    {0},
};

/* What may follow a kind's name: nothing, ".apps" or ".v1.apps". */
static bool is_group_of(const ResourceKind *kind, const char *suffix)
{
    if (g_str_has_prefix(suffix, ".v1."))
        suffix += strlen(".v1");
    g_autofree char *api_version = g_strconcat(suffix + (*suffix == '.'), "/v1", NULL);
    return !*suffix || g_str_equal(api_version, kind->api_version);
}

const ResourceKind *resource_kind_find(const char *word)
{
    size_t length = strcspn(word, ".");
    g_autofree char *name = g_ascii_strdown(word, (gssize)length);
    for (const ResourceKind *kind = resource_kinds; kind->kind; kind++) {
        bool named = g_ascii_strcasecmp(name, kind->kind) == 0 ||
                     g_str_equal(name, kind->short_name) || g_str_equal(name, kind->plural);
        if (named && is_group_of(kind, word + length))
            return kind;
    }
    return NULL;
}

const ResourceKind *resource_parse(const char *text, const char **name)
{
    const char *slash = strchr(text, '/');
    if (!slash || !slash[1] || strchr(slash + 1, '/'))
        return NULL;
    g_autofree char *word = g_strndup(text, slash - text);
    *name = slash + 1;
    return resource_kind_find(word);
}

static void add_pattern(Selector *selector, const char *label, const char *before, const char *name,
                        const char *after)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    g_autofree char *escaped = g_regex_escape_string(valid, -1);
    g_autofree char *pattern = g_strconcat(before, escaped, after, NULL);
    if (!selector_add(selector, label, MATCH_REGEX, (const char *[]){pattern, NULL}, NULL))
        selector_add_equal(selector, label, name); /* too long to compile, and to be a name */
}

void resource_select(const ResourceKind *kind, const char *name, Selector *selector)
{
    if (kind->match == MATCH_IN_LIST)
        add_pattern(selector, kind->label, "(.*,)?", name, "(,.*)?");
    else if (kind->match == MATCH_BY_POD_NAME)
        add_pattern(selector, kind->label, "", name, "-[a-z0-9]{5}");
    else
        selector_add_equal(selector, kind->label, name);
    if (kind->match == MATCH_BY_WORKLOAD)
        selector_add_equal(selector, "workload_kind", kind->kind);
}
