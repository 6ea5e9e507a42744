/* The address at the provider to which a browser goes to sign in. */
#pragma once

#include "collector/signin/options.h"
#include "lib/base/json.h"

typedef struct {
    const char *redirect_uri, *state, *nonce, *verifier;
    bool again; /* after a sign-out, the provider must not let the same user straight back in */
} Invitation;

/* `description` is provider_description's. Free it. */
char *invitation_url(const Invitation *invitation, const json_t *description,
                     const OidcOptions *options);
