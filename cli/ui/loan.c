#include "cli/ui/loan.h"

#include "lib/base/secret.h"

/* The page adds it, so that no link can make a page use some other token. */
#define PREFIX "kiln-ui."

bool loan_admit(Loan *loan, const char *token, GError **error)
{
    if (!token || !g_str_has_prefix(token, PREFIX) ||
        !secret_matches(loan->key, token + strlen(PREFIX)))
        return fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                         "this browser lacks the key of the running \"kubectl kiln ui\"");
    loan->used = true;
    return true;
}
