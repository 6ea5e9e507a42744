/* The namespaces that a caller may touch. A scope never changes, and threads share it. */
#pragma once

#include "lib/profile/selector.h"

typedef struct {
    char **namespaces;   /* sorted and NULL-terminated; NULL for all, and for data with none */
    char *user;          /* the name that RBAC knows the caller by, if it decides */
    char *home;          /* the caller's own namespace, if it has one */
    char *pod, *pod_uid; /* the pod in `home` that the token is bound to, if any */
} Scope;

/* Copies `namespaces`. */
Scope *scope_new(const char *const *namespaces);
void scope_free(Scope *scope);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scope, scope_free)

bool scope_equal(const Scope *a, const Scope *b);

/* `namespace` is NULL for data that has none. */
bool scope_allows(const Scope *scope, const char *namespace);

/* Parses a caller's selector and ANDs the permitted namespaces into it. Every selector that reaches
 * the store or a subscription comes from here. Asking only for others' namespaces is denied. */
Selector *scope_selector(const Scope *scope, const char *text, int64_t now, GError **error);

/* Checks the `namespace` of data to be written. Data that names none takes the caller's: its home
 * if it may write there, or else the only one where it may. */
bool scope_claim(const Scope *scope, Labels *labels, GError **error);
