#include "cli/remote/account.h"

#include "lib/base/token.h"

#define DEFAULT_ACCOUNT "kiln-user"
#define REQUEST_TIMEOUT_MS 8000
#define RETRY_AFTER (30 * NS_PER_SECOND)

struct Account {
    KubeClient *kube;
    const Cancel *cancel;
    char *namespace, *name;
    bool is_default;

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
    *account = (Account){kube, cancel, g_strdup(parts[0]), g_strdup(parts[1]), is_default};
    return account;
}

void account_free(Account *account)
{
    g_free(account->namespace);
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
        return "; or name your team's account with --service-account NAMESPACE/NAME";
    if (cause->code == KILN_ERROR_NOT_FOUND)
        return account->is_default ? "; check --kiln-namespace, or pass --service-account"
                                   : "; check --service-account";
    return "";
}

char *account_request_token(const Account *account, int64_t *lifetime, GError **error)
{
    g_autofree char *object = kube_path("v1", account->namespace, "serviceaccounts", account->name);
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
                  "cannot get a token for the service account %s/%s: %s%s", account->namespace,
                  account->name, cause ? cause->message : "the answer holds none",
                  cause ? next_step(account, cause) : "");
        return NULL;
    }
    /* A length, since this machine's clock need not agree with the cluster's. */
    json_int_t seconds = json_integer_value(json_at(answer, "spec.expirationSeconds"));
    if (seconds > 0 && seconds < *lifetime / NS_PER_SECOND)
        *lifetime = seconds * NS_PER_SECOND;
    return g_strdup(token);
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
