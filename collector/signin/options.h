/* The settings of OpenID Connect sign-in. Those that the API server also has mean the same. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char *issuer; /* NULL for no sign-in */
    char *client_id, *client_secret_file, *ca_file;
    char *scopes;      /* NULL for the usual ones that the provider has */
    char **parameters; /* NAME=VALUE, added to the provider's sign-in address */

    char *username_claim, *username_prefix, *groups_claim, *groups_prefix;
    char **required_claims; /* NAME=VALUE */
    gboolean trust_email;   /* where the provider does not say whether it is verified */

    char *session_secret; /* NAMESPACE/NAME */
    int64_t session_lifetime;
} OidcOptions;

/* Checks them, and fills in the defaults. The lifetime is the caller's to set. */
bool oidc_options_settle(OidcOptions *options, GError **error);
void oidc_options_clear(OidcOptions *options);

/* All that decides who a session's user is, as one text. Free it. */
char *oidc_options_identity(const OidcOptions *options);

/* Whether it is an https URL, or an http one on this machine. */
bool oidc_url_is_safe(const char *url);
