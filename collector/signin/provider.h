/* Requests to the OpenID provider. Any thread may make them, but no network thread. An error is
 * UNAUTHENTICATED only if the provider turned the user down; any other leaves a session alive. */
#pragma once

#include "collector/signin/options.h"
#include "lib/base/json.h"

typedef struct Provider Provider;

/* Borrows the options, and checks their files. Nothing is sent yet. */
Provider *provider_new(const OidcOptions *options, GError **error);
void provider_free(Provider *provider);

/* Its discovery document, at most a minute old. The endpoints in it are safe to use. */
json_t *provider_description(Provider *provider, GError **error);

/* Whether a list in that document, such as "scopes_supported", has this value. */
bool provider_offers(const json_t *description, const char *list, const char *value);

/* Its keys as of now, so that a rotation needs no rule of its own: an array of JWKs. */
json_t *provider_keys(Provider *provider, GError **error);

/* The token endpoint's answer to a form: names and values in turn, and then NULL. */
json_t *provider_grant(Provider *provider, const char *const *form, GError **error);

/* Does what it can, and logs the rest. */
void provider_revoke(Provider *provider, const char *refresh_token);
