#include "cli/remote/token.h"

#include <string.h>

#include "lib/base/token.h"

bool token_from_user(const Args *args, char **token, GError **error)
{
    *token = NULL;
    if (!args_exclusive(args, "token", "token-file", error) ||
        !args_exclusive(args, "token", "service-account", error) ||
        !args_exclusive(args, "token-file", "service-account", error))
        return false;

    const char *given = args_text(args, "token"), *inherited = g_getenv("KILN_TOKEN");
    if (given)
        *token = token_parse(given, strlen(given), "--token", error);
    else if (args_given(args, "token-file"))
        *token = token_read_file(args_text(args, "token-file"), error);
    else if (inherited && *inherited && !args_given(args, "service-account"))
        *token = token_parse(inherited, strlen(inherited), "KILN_TOKEN", error);
    else
        return true;
    return *token != NULL;
}
