#include "collector/access/reviews.h"

#include "lib/base/token.h"

#define TIMEOUT_MS 5000

struct Reviews {
    KubeClient *kube;
    GMutex lock;
    bool failing; /* the last request had no answer */
    bool probing; /* one is under way since then */
};

Reviews *reviews_new(KubeClient *kube)
{
    Reviews *reviews = g_new0(Reviews, 1);
    reviews->kube = kube;
    return reviews;
}

void reviews_free(Reviews *reviews)
{
    g_free(reviews);
}

/* The threads that ask also carry the agents' streams, so only one at a time may wait for an API
 * server that has stopped answering. */
static bool take_turn(Reviews *reviews)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&reviews->lock);
    bool free = !reviews->probing;
    reviews->probing = reviews->failing;
    return free;
}

static void note_outcome(Reviews *reviews, const GError *cause)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&reviews->lock);
    if (cause && !reviews->failing)
        g_warning("cannot check access, so requests are refused: %s", cause->message);
    if (!cause && reviews->failing)
        g_message("access can be checked again");
    reviews->failing = cause != NULL;
    reviews->probing = false;
}

/* Any failure is the collector's, not the caller's, so it is never a 401 or a 403. */
static json_t *submit(Reviews *reviews, const char *path, json_t *spec, GError **error)
{
    json_t *answer = NULL;
    if (take_turn(reviews)) {
        g_autoptr(json_t) body = json_pack("{s:O}", "spec", spec);
        g_autoptr(GError) cause = NULL;
        KubeRequest request = {.path = path, .body = body, .timeout_ms = TIMEOUT_MS};
        answer = kube_request(reviews->kube, &request, &cause);
        note_outcome(reviews, cause);
    }
    if (!answer)
        fail_with(error, KILN_ERROR_UNAVAILABLE,
                  "the collector cannot ask the Kubernetes API about access; try again, or see "
                  "the collector's log");
    return answer;
}

static bool has_audience(const json_t *audiences)
{
    for (size_t i = 0; i < json_array_size(audiences); i++)
        if (g_strcmp0(json_string_value(json_array_get(audiences, i)), TOKEN_AUDIENCE) == 0)
            return true;
    return false;
}

/* Without what only tells one token or pod from another, an account's tokens share decisions. */
static json_t *lasting_extras(json_t *extras)
{
    json_t *lasting = json_object(), *value;
    const char *key;
    json_object_foreach (extras, key, value)
        if (!g_str_has_prefix(key, "authentication.kubernetes.io/"))
            json_object_set(lasting, key, value);
    return lasting;
}

json_t *review_token(Reviews *reviews, const char *token, GError **error)
{
    g_autoptr(json_t) spec =
        json_pack("{s:o, s:[s]}", "token", json_text(token), "audiences", TOKEN_AUDIENCE);
    g_autoptr(json_t) answer =
        submit(reviews, "/apis/authentication.k8s.io/v1/tokenreviews", spec, error);
    if (!answer)
        return NULL;

    /* An authenticator that knows nothing of audiences accepts the cluster's own tokens. */
    const json_t *user = json_at(answer, "status.user");
    if (json_is_true(json_at(answer, "status.authenticated")) &&
        has_audience(json_at(answer, "status.audiences")) && json_string_at(user, "username"))
        return json_pack("{s:O, s:O*, s:O*, s:o}", "user", json_at(user, "username"), "uid",
                         json_at(user, "uid"), "groups", json_at(user, "groups"), "extra",
                         lasting_extras(json_at(user, "extra")));
    fail_with(error, KILN_ERROR_UNAUTHENTICATED,
              "the token is not one of this cluster's with the audience \"" TOKEN_AUDIENCE
              "\", or its account is gone; \"kubectl kiln token\" prints one");
    return NULL;
}

bool review_action(Reviews *reviews, const json_t *user, Action action, const char *namespace,
                   bool *allowed, GError **error)
{
    g_autoptr(json_t) spec = json_deep_copy(user);
    json_object_set_new(spec, "resourceAttributes",
                        json_pack("{s:s, s:s, s:s*, s:s, s:s*}", "group", "kiln.dev", "resource",
                                  "profiles", "subresource", action.subresource, "verb",
                                  action.verb, "namespace", namespace));
    g_autoptr(json_t) answer =
        submit(reviews, "/apis/authorization.k8s.io/v1/subjectaccessreviews", spec, error);
    *allowed = json_is_true(json_at(answer, "status.allowed"));
    return answer != NULL;
}
