/* OpenID Connect's code flow with PKCE, and the session that follows. The page carries all state
 * from step to step, sealed, so each step may come to another collector. It never sees the
 * provider's tokens, which the API server might accept too. */
#pragma once

#include "collector/access/sessions.h"
#include "collector/signin/options.h"

typedef struct SignIn SignIn;

/* Borrows the options. */
SignIn *sign_in_new(const OidcOptions *options, const char *kubeconfig, GError **error);
void sign_in_free(SignIn *sign_in);

Sessions *sign_in_sessions(SignIn *sign_in);

/* Answers one of the page's requests. It waits for the provider. A session is {"token", "renewal",
 * "seconds", "renewable"}, and its token lasts for that many seconds. */
typedef json_t *SignInStep(SignIn *sign_in, const json_t *request, GError **error);

/* {"redirect_uri", "again"} gives {"url", "attempt"}. `again` has the provider ask who it is. */
SignInStep sign_in_start;

/* {"attempt"}, with the provider's "code", "state" and "iss", gives a session. */
SignInStep sign_in_finish;

/* {"renewal"} gives the session with its next token, for as long as the provider agrees. */
SignInStep sign_in_renew;

/* {"renewal"} signs out, on every collector. */
SignInStep sign_in_end;
