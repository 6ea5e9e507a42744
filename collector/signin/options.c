#include "collector/signin/options.h"

#include "lib/net/http_message.h"

#define DEFAULT_SESSION_SECRET "kiln/kiln-sessions"
#define PAIR "^[^=\\s]+=.*\\z"
#define OWN_PARAMETERS                                                                             \
    "^(response_(type|mode)|client_id|redirect_uri|scope|state|nonce|code_challenge(_method)?)="

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

bool oidc_url_is_safe(const char *url)
{
    return matches("^https?://[^/#?\\\\\\s][^#\\\\\\s]*\\z", url) &&
           (g_str_has_prefix(url, "https:") || url_is_loopback(url));
}

static bool check_pairs(const char *flag, char **pairs, const char *refused, GError **error)
{
    for (; pairs && *pairs; pairs++) {
        if (!matches(PAIR, *pairs) || !g_utf8_validate(*pairs, -1, NULL))
            return fail_with(error, KILN_ERROR_USAGE, "--%s: expected NAME=VALUE, not \"%s\"", flag,
                             *pairs);
        if (refused && matches(refused, *pairs))
            return fail_with(error, KILN_ERROR_USAGE, "--%s: Kiln sets %.*s itself", flag,
                             (int)strcspn(*pairs, "="), *pairs);
    }
    return true;
}

/* Takes `fallback`, which may be NULL. */
static void fill(char **option, char *fallback)
{
    if (*option && **option) {
        g_free(fallback);
        return;
    }
    g_free(*option);
    *option = fallback;
}

static void fill_defaults(OidcOptions *options)
{
    fill(&options->session_secret, g_strdup(DEFAULT_SESSION_SECRET));
    fill(&options->scopes, NULL);
    fill(&options->groups_claim, NULL);
    fill(&options->groups_prefix, g_strdup(""));
    fill(&options->username_claim, g_strdup("sub"));
    fill(&options->username_prefix, g_str_equal(options->username_claim, "email")
                                        ? g_strdup("")
                                        : g_strconcat(options->issuer, "#", NULL));
    if (g_str_equal(options->username_prefix, "-"))
        *options->username_prefix = '\0';
}

static bool has_any(const OidcOptions *options)
{
    return options->client_id || options->client_secret_file || options->ca_file ||
           options->scopes || options->parameters || options->username_claim ||
           options->username_prefix || options->groups_claim || options->groups_prefix ||
           options->required_claims || options->trust_email || options->session_secret ||
           options->session_lifetime;
}

bool oidc_options_settle(OidcOptions *options, GError **error)
{
    if (!options->issuer)
        return !has_any(options) ||
               fail_with(error, KILN_ERROR_USAGE, "the --oidc flags need --oidc-issuer URL");
    fill_defaults(options);
    if (!oidc_url_is_safe(options->issuer) || strchr(options->issuer, '?') ||
        strstr(options->issuer, "/.well-known/"))
        return fail_with(error, KILN_ERROR_USAGE,
                         "--oidc-issuer: expected an https URL with no query and no /.well-known/, "
                         "such as https://login.example.com, not \"%s\"",
                         options->issuer);
    if (!options->client_id || !matches("^[!-~]([ -~]*[!-~])?\\z", options->client_id))
        return fail_with(error, KILN_ERROR_USAGE,
                         "--oidc-issuer needs --oidc-client-id: Kiln's name at the provider, in "
                         "ASCII and with no space around it");
    if (!matches("^[a-z0-9-]+/[a-z0-9.-]+\\z", options->session_secret))
        return fail_with(error, KILN_ERROR_USAGE,
                         "--oidc-session-secret: expected NAMESPACE/NAME, not \"%s\"",
                         options->session_secret);
    return check_pairs("oidc-required-claim", options->required_claims, NULL, error) &&
           check_pairs("oidc-parameter", options->parameters, OWN_PARAMETERS, error);
}

char *oidc_options_identity(const OidcOptions *options)
{
    g_autofree char *required =
        options->required_claims ? g_strjoinv("\n", options->required_claims) : g_strdup("");
    return g_strjoin("\n", options->issuer, options->client_id, options->username_claim,
                     options->username_prefix, options->groups_claim ?: "", options->groups_prefix,
                     options->trust_email ? "trusting" : "", required, NULL);
}

void oidc_options_clear(OidcOptions *options)
{
    g_free(options->issuer);
    g_free(options->client_id);
    g_free(options->client_secret_file);
    g_free(options->ca_file);
    g_free(options->scopes);
    g_strfreev(options->parameters);
    g_free(options->username_claim);
    g_free(options->username_prefix);
    g_free(options->groups_claim);
    g_free(options->groups_prefix);
    g_strfreev(options->required_claims);
    g_free(options->session_secret);
}
