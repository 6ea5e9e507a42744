/* Where RoleBindings name a user. Kubernetes cannot list the namespaces in which someone may do a
 * thing, and asking about each would cost a review for every namespace and caller. This only says
 * which are worth asking about: it grants nothing. */
#pragma once

#include "lib/kube/client.h"

#define SERVICE_ACCOUNT_PREFIX "system:serviceaccount:"

typedef struct Bindings Bindings;

/* Watches on its own threads. `kube` must outlive it. */
Bindings *bindings_new(KubeClient *kube);
void bindings_free(Bindings *bindings);

/* Sorted, for a user {"user", "groups"}. Any thread may ask; it waits for the first list. */
char **bindings_namespaces(Bindings *bindings, const json_t *user, GError **error);
