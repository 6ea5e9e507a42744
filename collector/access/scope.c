#include "collector/access/scope.h"

#include "lib/base/error.h"

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

Scope *scope_new(const char *const *namespaces)
{
    Scope *scope = g_new0(Scope, 1);
    scope->namespaces = g_strdupv((char **)namespaces);
    if (namespaces)
        qsort(scope->namespaces, g_strv_length(scope->namespaces), sizeof(char *), compare_names);
    return scope;
}

void scope_free(Scope *scope)
{
    g_strfreev(scope->namespaces);
    g_free(scope->user);
    g_free(scope->home);
    g_free(scope->pod);
    g_free(scope->pod_uid);
    g_free(scope);
}

bool scope_equal(const Scope *a, const Scope *b)
{
    if (!a->namespaces || !b->namespaces)
        return a->namespaces == b->namespaces;
    return g_strv_equal((const char *const *)a->namespaces, (const char *const *)b->namespaces);
}

static bool allows_any(const Scope *scope, const char *const *namespaces)
{
    for (; *namespaces; namespaces++)
        if (g_strv_contains((const char *const *)scope->namespaces, *namespaces))
            return true;
    return false;
}

static bool deny(const Scope *scope, const char *verb, const char *namespace, GError **error)
{
    g_autofree char *allowed = g_strjoinv(", ", scope->namespaces);
    return fail_with(error, KILN_ERROR_DENIED,
                     "this token may not %s profiles in the namespace \"%s\"; it may in: %s", verb,
                     namespace, *allowed ? allowed : "none");
}

Selector *scope_selector(const Scope *scope, const char *text, int64_t now, GError **error)
{
    g_autoptr(Selector) selector = selector_parse(text, now, error);
    if (!selector || !scope->namespaces)
        return g_steal_pointer(&selector);

    const Matcher *asked = selector_find(selector, "namespace");
    if (asked && asked->op == MATCH_EQUAL && asked->values[0] &&
        !allows_any(scope, (const char *const *)asked->values)) {
        deny(scope, "read", asked->values[0], error);
        return NULL;
    }
    selector_add(selector, "namespace", MATCH_EQUAL, (const char *const *)scope->namespaces, NULL);
    return g_steal_pointer(&selector);
}

bool scope_allows(const Scope *scope, const char *namespace)
{
    return !scope->namespaces || allows_any(scope, (const char *[]){namespace, NULL});
}

bool scope_claim(const Scope *scope, Labels *labels, GError **error)
{
    const char *namespace = labels_get(labels, "namespace");
    if (*namespace)
        return scope_allows(scope, namespace) || deny(scope, "write", namespace, error);

    if (scope->home && scope_allows(scope, scope->home))
        labels_set(labels, "namespace", scope->home);
    else if (scope->namespaces && g_strv_length(scope->namespaces) == 1)
        labels_set(labels, "namespace", scope->namespaces[0]);
    else if (scope->namespaces)
        return fail_with(error, KILN_ERROR_USAGE,
                         "this token has no single namespace; add the label namespace=NAME");
    return true;
}
