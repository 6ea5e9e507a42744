/* The sessions of those who signed in with the company's provider. A collector keeps none: the
 * browser holds its own, sealed, and any collector that watches the same Secret can open it.
 *
 * What is sealed is an object. It counts until the Unix time "expires". If it belongs to a session
 * it has that one's "id" and "ends", and stops counting at sign-out. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/json.h"

/* So that no provider, and no key in the Secret of static tokens, can name another's users. */
#define STATIC_USER_PREFIX "kiln:"

typedef struct Sessions Sessions;

typedef enum {
    SEALED_ATTEMPT, /* a sign-in that is under way */
    SEALED_TOKEN,   /* goes with each request; its "user" is as reviews.h describes */
    SEALED_RENEWAL, /* buys the next token */
} Sealed;

/* `secret` is NAMESPACE/NAME. What was sealed under other `settings` does not open. */
Sessions *sessions_new(const char *kubeconfig, const char *secret, const char *settings,
                       GError **error);
void sessions_free(Sessions *sessions);

/* Any thread may call these, but no network thread. */
char *sessions_seal(Sessions *sessions, Sealed kind, const json_t *content, GError **error);
json_t *sessions_open(Sessions *sessions, Sealed kind, const char *text, GError **error);

/* Signs out the session that an opened object belongs to. */
bool sessions_end(Sessions *sessions, const json_t *opened, GError **error);

/* Whether a token has the look of a SEALED_TOKEN. */
bool is_session_token(const char *token);
