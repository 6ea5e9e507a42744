#include "collector/signin/id_token.h"

#include <jose/jose.h>

#include "lib/base/error.h"

/* For a token that starts later. As in the API server, its end gets none. */
#define CLOCK_SKEW_SECONDS 300

/* Only those with public keys: with HS256, whoever knows the key could sign. */
static const char *const ALGORITHMS[] = {"RS256", "RS384", "RS512", "PS256", "PS384",
                                         "PS512", "ES256", "ES384", "ES512", NULL};

static bool is_text(const json_t *object, const char *name, const char *text)
{
    return g_strcmp0(json_string_at(object, name), text) == 0;
}

static bool is_absent_or(const json_t *object, const char *name, const char *text)
{
    return !json_at(object, name) || is_text(object, name, text);
}

static bool key_fits(const json_t *key, const json_t *header)
{
    const char *algorithm = json_string_at(header, "alg"), *id = json_string_at(header, "kid");
    return is_text(key, "kty", *algorithm == 'E' ? "EC" : "RSA") && !json_at(key, "keys") &&
           is_absent_or(key, "alg", algorithm) && is_absent_or(key, "use", "sig") &&
           (!id || is_absent_or(key, "kid", id));
}

static bool check_signature(const json_t *jws, const json_t *keys, GError **error)
{
    g_autoptr(json_t) header = jose_jws_hdr(jws);
    const char *algorithm = json_string_at(header, "alg") ?: "none";
    if (!g_strv_contains(ALGORITHMS, algorithm))
        return fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                         "its algorithm is \"%s\"; have the provider use RS256, PS256 or ES256",
                         algorithm);
    if (json_at(header, "crit"))
        return fail_with(error, KILN_ERROR_UNAUTHENTICATED, "it needs an extension of JWS");
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const json_t *key = json_array_get(keys, i);
        if (key_fits(key, header) && jose_jws_ver(NULL, jws, NULL, key, true))
            return true;
    }
    return fail_with(error, KILN_ERROR_UNAUTHENTICATED, "none of the provider's keys signed it");
}

static bool is_for(const json_t *claims, const char *client_id)
{
    const json_t *audiences = json_at(claims, "aud");
    bool listed = is_text(claims, "aud", client_id);
    for (size_t i = 0; i < json_array_size(audiences); i++)
        listed |= g_strcmp0(json_string_value(json_array_get(audiences, i)), client_id) == 0;
    return listed && is_absent_or(claims, "azp", client_id);
}

static const char *fault_in(const json_t *claims, const IdTokenTerms *terms)
{
    const char *subject = json_string_at(claims, "sub");
    if (!is_text(claims, "iss", terms->issuer))
        return "it is from another issuer";
    if (!is_for(claims, terms->client_id))
        return "its audience is another client";
    if (!subject || !*subject)
        return "it has no subject";
    if (terms->subject && !g_str_equal(subject, terms->subject))
        return "its subject is not the one who signed in";
    if (!(terms->subject ? is_absent_or : is_text)(claims, "nonce", terms->nonce))
        return "its nonce is not this sign-in's";
    if (json_number_value(json_at(claims, "exp")) <= (double)terms->now)
        return "it has expired; check the clocks of the provider and the collector";
    if (json_number_value(json_at(claims, "nbf")) > (double)(terms->now + CLOCK_SKEW_SECONDS))
        return "it is not valid yet; check the clocks of the provider and the collector";
    return NULL;
}

static json_t *verify(const char *token, const json_t *keys, const IdTokenTerms *terms,
                      GError **error)
{
    g_auto(GStrv) parts = g_strsplit(token, ".", 4);
    if (g_strv_length(parts) != 3 || token[strspn(token, JOSE_B64_MAP ".")]) {
        fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                  "it is no signed JWT; have the provider sign it, and not encrypt it");
        return NULL;
    }
    g_autoptr(json_t) jws = json_pack("{s:s, s:s, s:s}", "protected", parts[0], "payload", parts[1],
                                      "signature", parts[2]);
    if (!check_signature(jws, keys, error))
        return NULL;
    g_autoptr(json_t) claims = jose_b64_dec_load(json_at(jws, "payload"));
    const char *fault = fault_in(claims, terms);
    if (!fault)
        return g_steal_pointer(&claims);
    fail_with(error, KILN_ERROR_UNAUTHENTICATED, "%s", fault);
    return NULL;
}

json_t *id_token_verify(const char *token, const json_t *keys, const IdTokenTerms *terms,
                        GError **error)
{
    json_t *claims = verify(token, keys, terms, error);
    if (!claims)
        g_prefix_error(error, "the provider's ID token is refused: ");
    return claims;
}
