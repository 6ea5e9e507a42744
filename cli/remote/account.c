#include "cli/remote/account.h"

#include "cli/frame/report.h"
#include "cli/remote/teams.h"
#include "lib/base/text.h"
#include "lib/base/token.h"

#define DEFAULT_ACCOUNT "kiln-user"
#define REQUEST_TIMEOUT_MS 8000
#define RETRY_AFTER (30 * NS_PER_SECOND)

struct Account {
    const Args *args;
    KubeClient *kube;
    const Cancel *cancel;
    char *name; /* NAMESPACE/NAME */
    bool is_default;
    bool is_settled; /* it has had a token, so no other is looked for */

    char *token;
    GError *error; /* of the last request */
    int64_t renew_at, expires;
};

Account *account_new(const Args *args, KubeClient *kube, const Cancel *cancel, GError **error)
{
    const char *given = args_text(args, "service-account") ?: g_getenv("KILN_SERVICE_ACCOUNT");
    bool is_default = !args_given(args, "service-account") && !(given && *given);
    g_autofree char *text =
        is_default ? g_strconcat(args_text(args, "kiln-namespace"), "/" DEFAULT_ACCOUNT, NULL)
                   : g_strdup(given);
    g_auto(GStrv) parts = g_strsplit(g_strstrip(text), "/", -1);
    if (g_strv_length(parts) != 2 || !*parts[0] || !*parts[1]) {
        fail_with(error, KILN_ERROR_USAGE,
                  "a service account is NAMESPACE/NAME, such as shop/kiln-team-shop, not \"%s\"",
                  text);
        return NULL;
    }
    Account *account = g_new(Account, 1);
    *account = (Account){args, kube, cancel, g_steal_pointer(&text), is_default};
    return account;
}

void account_free(Account *account)
{
    g_free(account->name);
    g_free(account->token);
    g_clear_error(&account->error);
    g_free(account);
}

bool account_is_default(const Account *account)
{
    return account->is_default;
}

static const char *next_step(const Account *account, const GError *cause)
{
    if (cause->code == KILN_ERROR_DENIED && account->is_default)
        return "; or ask to be added to a team (the chart's access.teams), or name an account with "
               "--service-account NAMESPACE/NAME";
    if (cause->code == KILN_ERROR_NOT_FOUND)
        return account->is_default ? "; check --kiln-namespace, or pass --service-account"
                                   : "; check --service-account";
    return "";
}

static char *request_token(const Account *account, const char *name, int64_t *lifetime,
                           GError **error)
{
    g_auto(GStrv) parts = g_strsplit(name, "/", 2);
    g_autofree char *object = kube_path("v1", parts[0], "serviceaccounts", parts[1]);
    g_autofree char *path = g_strconcat(object, "/token", NULL);
    g_autoptr(json_t) body =
        json_pack("{s:{s:[s], s:I}}", "spec", "audiences", TOKEN_AUDIENCE, "expirationSeconds",
                  (json_int_t)(*lifetime / NS_PER_SECOND));
    KubeRequest request = {
        .path = path, .body = body, .timeout_ms = REQUEST_TIMEOUT_MS, .cancel = account->cancel};
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) answer = kube_request(account->kube, &request, &cause);
    const char *token = json_string_at(answer, "status.token");
    if (!token) {
        fail_with(error, cause ? cause->code : KILN_ERROR_INVALID,
                  "cannot get a token for the service account %s: %s%s", name,
                  cause ? cause->message : "the answer holds none",
                  cause ? next_step(account, cause) : "");
        return NULL;
    }
    /* A length, since this machine's clock need not agree with the cluster's. */
    json_int_t seconds = json_integer_value(json_at(answer, "spec.expirationSeconds"));
    if (seconds > 0 && seconds < *lifetime / NS_PER_SECOND)
        *lifetime = seconds * NS_PER_SECOND;
    return g_strdup(token);
}

/* Becomes the first of the teams' accounts that the user may use. */
static char *request_team_token(Account *account, int64_t *lifetime)
{
    const char *given = args_text(account->args, "namespace");
    TeamSearch search = {
        account->kube, account->cancel, REQUEST_TIMEOUT_MS,
        args_text(account->args, "kiln-namespace"),
        given && *given ? given : kube_config_namespace(kube_client_config(account->kube))};
    g_autoptr(GPtrArray) names = teams_find_accounts(&search);
    char *token = NULL;
    while (!token && names->len) {
        g_autofree char *name = g_ptr_array_steal_index(names, 0);
        token = request_token(account, name, lifetime, NULL);
        if (token) {
            g_free(account->name);
            account->name = g_steal_pointer(&name);
        }
    }
    /* One account does not see what the other teams do, and -n is what picks among them. */
    if (token && names->len && !(given && *given)) {
        g_autofree char *others = text_join(", ", names);
        report_note("Acting as %s; for another team, pass --service-account with %s", account->name,
                    others);
    }
    return token;
}

char *account_request_token(Account *account, int64_t *lifetime, GError **error)
{
    g_autoptr(GError) cause = NULL;
    char *token = request_token(account, account->name, lifetime, &cause);
    if (!token && cause->code == KILN_ERROR_DENIED && account->is_default && !account->is_settled)
        token = request_team_token(account, lifetime);
    if (token)
        account->is_settled = true;
    else
        g_propagate_error(error, g_steal_pointer(&cause));
    return token;
}

static void renew(Account *account, int64_t now)
{
    int64_t lifetime = MIN_TOKEN_LIFETIME;
    g_clear_error(&account->error);
    char *token = account_request_token(account, &lifetime, &account->error);
    account->renew_at = now + (token ? lifetime / 2 : RETRY_AFTER);
    if (token) {
        g_free(account->token);
        account->token = token;
        account->expires = now + lifetime;
    }
}

const char *account_token(Account *account, int64_t now, GError **error)
{
    if (now >= account->renew_at)
        renew(account, now);
    if (now < account->expires)
        return account->token;
    g_propagate_error(error, g_error_copy(account->error));
    return NULL;
}
