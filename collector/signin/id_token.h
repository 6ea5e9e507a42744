/* Verifies an ID token, as OpenID Connect Core lists in 3.1.3.7 and 12.2. */
#pragma once

#include <stdint.h>

#include "lib/base/json.h"

typedef struct {
    const char *issuer, *client_id, *nonce;
    const char *subject; /* set for a renewal, whose token may lack the nonce */
    int64_t now;         /* in Unix seconds */
} IdTokenTerms;

/* The claims of a token that one of `keys`, an array of JWKs, signed. They have "sub" and "exp". */
json_t *id_token_verify(const char *token, const json_t *keys, const IdTokenTerms *terms,
                        GError **error);
