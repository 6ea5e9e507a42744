#include "collector/access/access.h"

#include "collector/access/cluster_access.h"
#include "collector/access/token_file.h"
#include "lib/base/error.h"

#define ID_DIGITS 16

/* Has at most one of these. */
struct Access {
    TokenFile *tokens;
    ClusterAccess *cluster;
};

Access *access_new(const AccessOptions *options, GError **error)
{
    g_autoptr(Access) access = g_new0(Access, 1);
    if (options->token_file && !(access->tokens = token_file_open(options->token_file, error)))
        return NULL;
    if (options->kube_auth &&
        !(access->cluster = cluster_access_new(options->kubeconfig, options->static_tokens,
                                               options->sessions, error)))
        return NULL;
    return g_steal_pointer(&access);
}

void access_free(Access *access)
{
    g_clear_pointer(&access->tokens, token_file_free);
    g_clear_pointer(&access->cluster, cluster_access_free);
    g_free(access);
}

static Scope *check_in_file(TokenFile *tokens, const char *token, Permission permission,
                            GError **error)
{
    g_auto(GStrv) namespaces = token_file_find(tokens, token);
    if (!namespaces)
        fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                  "the token is not in the collector's --token-file");
    else if (permission == PERMISSION_AGENT && *namespaces)
        fail_with(error, KILN_ERROR_DENIED, "an agent needs a token for all namespaces");
    else
        return scope_new(*namespaces ? (const char *const *)namespaces : NULL);
    return NULL;
}

static Scope *check_token(Access *access, const char *token, Permission permission, GError **error)
{
    return access->cluster ? cluster_access_check(access->cluster, token, permission, error)
                           : check_in_file(access->tokens, token, permission, error);
}

/* A dashboard's token may read every namespace too, but not write to them. */
static Scope *check_administrator(Access *access, const char *token, GError **error)
{
    for (Permission asked = PERMISSION_READ; asked <= PERMISSION_WRITE; asked++) {
        g_autoptr(Scope) scope = check_token(access, token, asked, error);
        if (scope && scope->namespaces)
            fail_with(error, KILN_ERROR_DENIED,
                      "this needs a token that may read and write all namespaces");
        if (!scope || scope->namespaces)
            return NULL;
    }
    return scope_new(NULL);
}

Scope *access_check(Access *access, const char *token, Permission permission, GError **error)
{
    if (permission == PERMISSION_NONE)
        return scope_new((const char *[]){NULL});
    if (!access->tokens && !access->cluster)
        return scope_new(NULL);
    if (!token) {
        fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                  "this collector needs a token; send it as X-Kiln-Token or as a bearer token");
        return NULL;
    }
    if (permission == PERMISSION_ADMIN)
        return check_administrator(access, token, error);
    Permission asked = permission == PERMISSION_PEER ? PERMISSION_READ : permission;
    g_autoptr(Scope) scope = check_token(access, token, asked, error);
    if (scope && scope->namespaces && permission == PERMISSION_PEER) {
        fail_with(error, KILN_ERROR_DENIED, "a collector needs a token that reads all namespaces");
        return NULL;
    }
    return g_steal_pointer(&scope);
}

/* Null stands for all of them. */
static json_t *namespaces_with(Access *access, const char *token, Permission permission,
                               GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Scope) scope = access_check(access, token, permission, &cause);
    if (!scope && cause->code != KILN_ERROR_DENIED) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return NULL;
    }
    if (scope && !scope->namespaces)
        return json_null();
    json_t *names = json_array();
    for (char **name = scope ? scope->namespaces : NULL; name && *name; name++)
        json_array_append_new(names, json_text(*name));
    return names;
}

json_t *access_describe(Access *access, const char *token, GError **error)
{
    g_autoptr(json_t) read = namespaces_with(access, token, PERMISSION_READ, error);
    g_autoptr(json_t) write = read ? namespaces_with(access, token, PERMISSION_WRITE, error) : NULL;
    if (!write)
        return NULL;
    /* A token of a file has no name, so it is known by what it may read. */
    g_autoptr(json_t) user =
        access->cluster ? cluster_access_user(access->cluster, token, error) : json_object();
    if (!user)
        return NULL;
    g_autoptr(json_t) known_by = json_pack("[O]", json_at(user, "user") ?: read);
    g_autofree char *text = json_to_text(known_by);
    g_autofree char *id = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    id[access->cluster || access->tokens ? ID_DIGITS : 0] = '\0';
    return json_pack("{s:s, s:O?, s:o, s:O, s:O}", "id", id, "name", json_at(user, "user"),
                     "groups", json_incref(json_at(user, "groups")) ?: json_array(), "read", read,
                     "write", write);
}
