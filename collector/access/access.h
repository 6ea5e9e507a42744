/* Decides what a token may do. Every request, agent stream and subscription gets its scope here. */
#pragma once

#include "collector/access/permission.h"
#include "collector/access/scope.h"
#include "collector/access/sessions.h"

typedef struct Access Access;

/* With neither `token_file` nor `kube_auth`, everybody may do everything. */
typedef struct {
    const char *token_file; /* each token is followed by the namespaces that it is limited to */

    bool kube_auth;
    const char *kubeconfig;    /* NULL for the usual ones, or the pod's account */
    const char *static_tokens; /* a folder with a file of tokens for each user, or NULL */
    Sessions *sessions;        /* of company sign-in, borrowed; may be NULL */
} AccessOptions;

Access *access_new(const AccessOptions *options, GError **error);
void access_free(Access *access);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Access, access_free)

/* The namespaces in which `token`, which may be NULL, has the permission. Any thread may ask, but
 * no network thread, as it may wait. */
Scope *access_check(Access *access, const char *token, Permission permission, GError **error);

/* Who holds a valid token and where they may act: {"id", "name", "groups", "read", "write"}. */
json_t *access_describe(Access *access, const char *token, GError **error);
