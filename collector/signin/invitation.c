#include "collector/signin/invitation.h"

#include <jose/jose.h>

#include "collector/signin/provider.h"
#include "lib/net/http_message.h"

#define SHA256_BYTES 32
#define KEYCLOAK_ENDPOINT "/protocol/openid-connect/auth"

/* A provider may refuse a scope that it does not know. Keycloak gives refresh tokens unasked, and
 * turns away a user who asks for offline access and lacks the role for it. */
static bool is_worth_asking(const char *scope, const json_t *description,
                            const OidcOptions *options)
{
    const char *endpoint = json_string_at(description, "authorization_endpoint");
    if (g_str_equal(scope, "offline_access") && g_str_has_suffix(endpoint, KEYCLOAK_ENDPOINT))
        return false;
    return (options->groups_claim || !g_str_equal(scope, "groups")) &&
           provider_offers(description, "scopes_supported", scope);
}

static char *scopes_for(const json_t *description, const OidcOptions *options)
{
    g_auto(GStrv) wanted =
        g_strsplit_set(options->scopes ?: "email profile groups offline_access", " ,", -1);
    GString *scopes = g_string_new("openid");
    for (char **scope = wanted; *scope; scope++)
        if (**scope && !g_str_equal(*scope, "openid") &&
            (options->scopes || is_worth_asking(*scope, description, options)))
            g_string_append_printf(scopes, " %s", *scope);
    return g_string_free(scopes, FALSE);
}

static json_t *challenge_for(const char *verifier)
{
    guint8 digest[SHA256_BYTES];
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)verifier, -1);
    g_checksum_get_digest(checksum, digest, &(gsize){sizeof digest});
    return jose_b64_enc(digest, sizeof digest);
}

char *invitation_url(const Invitation *invitation, const json_t *description,
                     const OidcOptions *options)
{
    g_autofree char *scopes = scopes_for(description, options);
    g_autoptr(json_t) challenge = challenge_for(invitation->verifier);
    GString *url = g_string_new(json_string_at(description, "authorization_endpoint"));
    url_append_query(url, "response_type", "code");
    url_append_query(url, "client_id", options->client_id);
    url_append_query(url, "redirect_uri", invitation->redirect_uri);
    url_append_query(url, "scope", scopes);
    url_append_query(url, "state", invitation->state);
    url_append_query(url, "nonce", invitation->nonce);
    url_append_query(url, "code_challenge", json_string_value(challenge));
    url_append_query(url, "code_challenge_method", "S256");

    bool prompts = false;
    for (char **parameter = options->parameters; parameter && *parameter; parameter++) {
        g_auto(GStrv) pair = g_strsplit(*parameter, "=", 2);
        url_append_query(url, pair[0], pair[1]);
        prompts |= g_str_equal(pair[0], "prompt");
    }
    url_append_query(url, "prompt", invitation->again && !prompts ? "login" : NULL);
    return g_string_free(url, FALSE);
}
