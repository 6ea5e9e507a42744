#include "collector/signin/claims.h"

#include "collector/access/sessions.h"

#define SYSTEM_PREFIX "system:"

static bool check_required(const json_t *claims, char **pairs, GError **error)
{
    for (; pairs && *pairs; pairs++) {
        g_auto(GStrv) pair = g_strsplit(*pairs, "=", 2);
        if (g_strcmp0(json_string_value(json_object_get(claims, pair[0])), pair[1]) != 0)
            return fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                             "this account may not sign in here: its claim \"%s\" is not \"%s\"",
                             pair[0], pair[1]);
    }
    return true;
}

/* At some providers anybody can type any address into their own account. */
static bool check_email(const json_t *claims, const OidcOptions *options, GError **error)
{
    const json_t *verified = json_object_get(claims, "email_verified");
    if (!g_str_equal(options->username_claim, "email") || json_is_true(verified) ||
        g_strcmp0(json_string_value(verified), "true") == 0)
        return true;
    if (verified)
        return fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                         "the provider has not verified the address %s; verify it there",
                         json_string_at(claims, "email"));
    return options->trust_email ||
           fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                     "the provider does not say whether the address %s is verified; name users by "
                     "another claim, or set --oidc-trust-email if they cannot choose their address",
                     json_string_at(claims, "email"));
}

static char *user_name(const json_t *claims, const OidcOptions *options, GError **error)
{
    const char *claim = json_string_value(json_object_get(claims, options->username_claim));
    if (!claim || !*claim) {
        fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                  "the ID token has no text in the claim \"%s\", which names the user; have the "
                  "provider add it, or ask for the scope that does",
                  options->username_claim);
        return NULL;
    }
    g_autofree char *name = g_strconcat(options->username_prefix, claim, NULL);
    if (g_str_has_prefix(name, SYSTEM_PREFIX) || g_str_has_prefix(name, STATIC_USER_PREFIX)) {
        fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                  "\"%s\" cannot sign in: names that start with " SYSTEM_PREFIX
                  " or " STATIC_USER_PREFIX " are reserved",
                  name);
        return NULL;
    }
    return check_email(claims, options, error) ? g_steal_pointer(&name) : NULL;
}

static json_t *group_names(const json_t *claims, const OidcOptions *options, GError **error)
{
    json_t *claim = options->groups_claim ? json_object_get(claims, options->groups_claim) : NULL;
    if (!claim && options->groups_claim &&
        json_object_get(json_at(claims, "_claim_names"), options->groups_claim)) {
        fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                  "the provider left the claim \"%s\" out of the ID token, as some do for a user "
                  "with many groups; have it send only those that Kubernetes needs",
                  options->groups_claim);
        return NULL;
    }
    g_autoptr(json_t) names = json_array();
    size_t count = json_is_array(claim) ? json_array_size(claim) : claim && !json_is_null(claim);
    for (size_t i = 0; i < count; i++) {
        const char *group =
            json_string_value(json_is_array(claim) ? json_array_get(claim, i) : claim);
        if (!group) {
            fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                      "the ID token's claim \"%s\" must be a group's name, or a list of them",
                      options->groups_claim);
            return NULL;
        }
        g_autofree char *name = g_strconcat(options->groups_prefix, group, NULL);
        if (*group && !g_str_has_prefix(name, SYSTEM_PREFIX))
            json_array_append_new(names, json_text(name));
    }
    return g_steal_pointer(&names);
}

json_t *claims_user(const json_t *claims, const OidcOptions *options, GError **error)
{
    if (!check_required(claims, options->required_claims, error))
        return NULL;
    g_autofree char *name = user_name(claims, options, error);
    json_t *groups = name ? group_names(claims, options, error) : NULL;
    return groups ? json_pack("{s:o, s:o}", "user", json_text(name), "groups", groups) : NULL;
}
