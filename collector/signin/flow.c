#include "collector/signin/flow.h"

#include "collector/access/memo.h"
#include "collector/signin/claims.h"
#include "collector/signin/id_token.h"
#include "collector/signin/invitation.h"
#include "collector/signin/provider.h"
#include "lib/base/secret.h"

#define ATTEMPT_SECONDS 1800
#define SESSION_ID_DIGITS 24
#define MAX_TOKEN_BYTES 32768

/* How long someone whom the provider has shut out can go on, where it can be asked again. */
#define RENEWABLE_TOKEN_SECONDS 300

/* A provider may take the second use of a refresh token for theft. So a page that asks again, as
 * after a reload, gets the first answer. */
static const MemoLimits RENEWAL_LIMITS = {
    .answer_lifetime = NS_PER_MINUTE, .error_lifetime = NS_PER_SECOND, .max_bytes = 4 << 20};

struct SignIn {
    const OidcOptions *options;
    Provider *provider;
    Sessions *sessions;
    Memo *renewals;
};

typedef struct {
    SignIn *sign_in;
    json_t *session;
} RenewalQuestion;

SignIn *sign_in_new(const OidcOptions *options, const char *kubeconfig, GError **error)
{
    Provider *provider = provider_new(options, error);
    if (!provider)
        return NULL;
    g_autofree char *identity = oidc_options_identity(options);
    Sessions *sessions = sessions_new(kubeconfig, options->session_secret, identity, error);
    if (!sessions) {
        provider_free(provider);
        return NULL;
    }
    SignIn *sign_in = g_new(SignIn, 1);
    *sign_in = (SignIn){options, provider, sessions, memo_new(RENEWAL_LIMITS)};
    return sign_in;
}

void sign_in_free(SignIn *sign_in)
{
    memo_free(sign_in->renewals);
    sessions_free(sign_in->sessions);
    provider_free(sign_in->provider);
    g_free(sign_in);
}

Sessions *sign_in_sessions(SignIn *sign_in)
{
    return sign_in->sessions;
}

static json_int_t now_seconds(void)
{
    return time_now() / NS_PER_SECOND;
}

static json_t *open_member(SignIn *sign_in, const json_t *request, const char *name, Sealed kind,
                           GError **error)
{
    return sessions_open(sign_in->sessions, kind, json_string_at(request, name) ?: "", error);
}

json_t *sign_in_start(SignIn *sign_in, const json_t *request, GError **error)
{
    /* The provider sends a code only to an address that is registered there. */
    const char *redirect = json_string_at(request, "redirect_uri");
    if (!redirect || !g_uri_is_valid(redirect, G_URI_FLAGS_ENCODED, NULL)) {
        fail_with(error, KILN_ERROR_USAGE, "redirect_uri: expected the page's own address");
        return NULL;
    }
    g_autoptr(json_t) description = provider_description(sign_in->provider, error);
    if (!description)
        return NULL;
    g_autofree char *state = secret_new(), *nonce = secret_new(), *verifier = secret_new();
    g_autoptr(json_t) attempt =
        json_pack("{s:s, s:s, s:s, s:s, s:I}", "redirect_uri", redirect, "state", state, "nonce",
                  nonce, "verifier", verifier, "expires", now_seconds() + ATTEMPT_SECONDS);
    g_autofree char *sealed = sessions_seal(sign_in->sessions, SEALED_ATTEMPT, attempt, error);
    if (!sealed)
        return NULL;
    Invitation invitation = {redirect, state, nonce, verifier,
                             json_is_true(json_at(request, "again"))};
    g_autofree char *url = invitation_url(&invitation, description, sign_in->options);
    return json_pack("{s:s, s:s}", "url", url, "attempt", sealed);
}

/* Puts the user of a grant's ID token in the session, and gives the time at which that ends. */
static bool take_id_token(SignIn *sign_in, json_t *session, const char *token, double *expires,
                          GError **error)
{
    const OidcOptions *options = sign_in->options;
    IdTokenTerms terms = {options->issuer, options->client_id, json_string_at(session, "nonce"),
                          json_string_at(session, "subject"), now_seconds()};
    g_autoptr(json_t) keys = provider_keys(sign_in->provider, error);
    g_autoptr(json_t) claims = keys ? id_token_verify(token, keys, &terms, error) : NULL;
    json_t *user = claims ? claims_user(claims, options, error) : NULL;
    if (!user)
        return false;
    json_object_set_new(session, "user", user);
    json_object_set(session, "subject", json_at(claims, "sub"));
    *expires = json_number_value(json_at(claims, "exp"));
    return true;
}

static json_t *seal_session(SignIn *sign_in, json_t *session, json_int_t expires, GError **error)
{
    g_autoptr(json_t) pass =
        json_pack("{s:O, s:O, s:O, s:I}", "id", json_at(session, "id"), "ends",
                  json_at(session, "ends"), "user", json_at(session, "user"), "expires", expires);
    g_autofree char *token = sessions_seal(sign_in->sessions, SEALED_TOKEN, pass, error);
    if (token && strlen(token) > MAX_TOKEN_BYTES) {
        fail_with(error, KILN_ERROR_LIMIT,
                  "%zu groups do not fit a token of %d bytes; have the provider send only those "
                  "that Kubernetes needs",
                  json_array_size(json_at(session, "user.groups")), MAX_TOKEN_BYTES);
        return NULL;
    }
    g_autofree char *renewal =
        token ? sessions_seal(sign_in->sessions, SEALED_RENEWAL, session, error) : NULL;
    bool renewable =
        json_at(session, "refresh_token") && expires < json_integer_value(json_at(session, "ends"));
    return renewal ? json_pack("{s:s, s:s, s:I, s:b}", "token", token, "renewal", renewal,
                               "expires", expires, "renewable", renewable)
                   : NULL;
}

/* Brings the session up to date with the provider's answer to `form`, and seals it. */
static json_t *advance(SignIn *sign_in, json_t *session, const char *const *form, GError **error)
{
    g_autoptr(json_t) grant = provider_grant(sign_in->provider, form, error);
    if (!grant)
        return NULL;
    /* A renewal need not bring an ID token, and the user then stays who they were. */
    const char *id_token = json_string_at(grant, "id_token");
    double soon = (double)(now_seconds() + RENEWABLE_TOKEN_SECONDS), expires = soon;
    if (!id_token && !(json_at(session, "user") && json_at(grant, "access_token"))) {
        fail_with(error, KILN_ERROR_FAILED, "the provider's answer has no ID token");
        return NULL;
    }
    if (id_token && !take_id_token(sign_in, session, id_token, &expires, error))
        return NULL;
    if (*(json_string_at(grant, "refresh_token") ?: ""))
        json_object_set(session, "refresh_token", json_at(grant, "refresh_token"));
    if (json_at(session, "refresh_token"))
        expires = MIN(expires, soon);
    expires = MIN(expires, json_number_value(json_at(session, "ends")));
    return seal_session(sign_in, session, (json_int_t)expires, error);
}

/* The browser's clock may be wrong, so it is told how long, not until when. */
static json_t *count_seconds(json_t *answer)
{
    if (!answer)
        return NULL;
    double left =
        json_number_value(json_at(answer, "expires")) - (double)time_now() / NS_PER_SECOND;
    json_object_set_new(answer, "seconds", json_real(left));
    json_object_del(answer, "expires");
    return answer;
}

static bool check_return(const json_t *request, const json_t *attempt, const char *issuer,
                         GError **error)
{
    if (!secret_matches(json_string_at(attempt, "state"), json_string_at(request, "state")))
        return fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                         "the provider's answer belongs to another sign-in; sign in again");
    if (!g_str_equal(json_string_at(request, "iss") ?: issuer, issuer))
        return fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                         "the answer comes from another provider; sign in again");
    return json_string_at(request, "code") ||
           fail_with(error, KILN_ERROR_USAGE, "code: expected the provider's code");
}

json_t *sign_in_finish(SignIn *sign_in, const json_t *request, GError **error)
{
    g_autoptr(json_t) attempt = open_member(sign_in, request, "attempt", SEALED_ATTEMPT, error);
    if (!attempt || !check_return(request, attempt, sign_in->options->issuer, error))
        return NULL;
    g_autofree char *id = secret_new();
    id[SESSION_ID_DIGITS] = '\0';
    json_int_t ends = now_seconds() + sign_in->options->session_lifetime / NS_PER_SECOND;
    g_autoptr(json_t) session = json_pack("{s:s, s:I, s:I, s:O}", "id", id, "ends", ends, "expires",
                                          ends, "nonce", json_at(attempt, "nonce"));
    const char *form[] = {"grant_type",
                          "authorization_code",
                          "code",
                          json_string_at(request, "code"),
                          "redirect_uri",
                          json_string_at(attempt, "redirect_uri"),
                          "code_verifier",
                          json_string_at(attempt, "verifier"),
                          NULL};
    json_t *answer = advance(sign_in, session, form, error);
    if (answer)
        g_message("%s signed in%s", json_string_at(session, "user.user"),
                  json_at(session, "refresh_token")
                      ? ""
                      : ", only until the ID token ends: the provider gave no refresh token");
    return count_seconds(answer);
}

static char *ask_to_renew(const void *data, GError **error)
{
    const RenewalQuestion *question = data;
    const char *form[] = {"grant_type", "refresh_token", "refresh_token",
                          json_string_at(question->session, "refresh_token"), NULL};
    g_autoptr(json_t) answer = advance(question->sign_in, question->session, form, error);
    return answer ? json_to_text(answer) : NULL;
}

json_t *sign_in_renew(SignIn *sign_in, const json_t *request, GError **error)
{
    g_autoptr(json_t) session = open_member(sign_in, request, "renewal", SEALED_RENEWAL, error);
    if (!session)
        return NULL;
    if (!json_at(session, "refresh_token")) {
        fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                  "the session cannot be renewed; sign in again");
        return NULL;
    }
    g_autofree char *answer = memo_get(sign_in->renewals, json_string_at(request, "renewal"),
                                       ask_to_renew, &(RenewalQuestion){sign_in, session}, error);
    return answer ? count_seconds(json_loads(answer, 0, NULL)) : NULL;
}

json_t *sign_in_end(SignIn *sign_in, const json_t *request, GError **error)
{
    g_autoptr(json_t) session = open_member(sign_in, request, "renewal", SEALED_RENEWAL, error);
    if (!session)
        return NULL;
    bool ended = sessions_end(sign_in->sessions, session, error);
    if (json_at(session, "refresh_token"))
        provider_revoke(sign_in->provider, json_string_at(session, "refresh_token"));
    if (ended)
        g_message("%s signed out", json_string_at(session, "user.user"));
    return ended ? json_object() : NULL;
}
