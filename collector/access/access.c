#include "collector/access/access.h"

#include "collector/access/token_file.h"
#include "lib/base/error.h"

struct Access {
    TokenFile *tokens;
};

Access *access_new(const AccessOptions *options, GError **error)
{
    g_autoptr(Access) access = g_new0(Access, 1);
    if (options->token_file && !(access->tokens = token_file_open(options->token_file, error)))
        return NULL;
    return g_steal_pointer(&access);
}

void access_free(Access *access)
{
    g_clear_pointer(&access->tokens, token_file_free);
    g_free(access);
}

Scope *access_check(Access *access, const char *token, Permission permission, GError **error)
{
    if (permission == PERMISSION_NONE)
        return scope_new((const char *[]){NULL});
    if (!access->tokens)
        return scope_new(NULL);

    g_autoptr(Scope) scope = token ? token_file_find(access->tokens, token) : NULL;
    if (!token)
        fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                  "this collector needs a token; send it as X-Kiln-Token or as a bearer token");
    else if (!scope)
        fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                  "the token is not in the collector's --token-file");
    else if (permission == PERMISSION_AGENT && scope->namespaces)
        fail_with(error, KILN_ERROR_DENIED, "an agent needs a token for all namespaces");
    else
        return g_steal_pointer(&scope);
    return NULL;
}
