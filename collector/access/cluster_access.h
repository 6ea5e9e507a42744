/* Access that Kubernetes RBAC decides (docs/access.md). */
#pragma once

#include "collector/access/permission.h"
#include "collector/access/scope.h"
#include "collector/access/sessions.h"

typedef struct ClusterAccess ClusterAccess;

/* The arguments are those of AccessOptions. */
ClusterAccess *cluster_access_new(const char *kubeconfig, const char *static_tokens,
                                  Sessions *sessions, GError **error);
void cluster_access_free(ClusterAccess *access);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ClusterAccess, cluster_access_free)

/* The holder of a token, as reviews.h describes a user. */
json_t *cluster_access_user(ClusterAccess *access, const char *token, GError **error);

/* As access_check, for a token that is there. A scope with no namespace is an error. */
Scope *cluster_access_check(ClusterAccess *access, const char *token, Permission permission,
                            GError **error);
