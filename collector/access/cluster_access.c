#include "collector/access/cluster_access.h"

#include "collector/access/bindings.h"
#include "collector/access/memo.h"
#include "collector/access/reviews.h"
#include "collector/access/token_file.h"

#define EVERY_NAMESPACE "*"

/* A refusal is soon forgotten, so that its fix shows at once. */
static const MemoLimits CACHE_LIMITS = {.answer_lifetime = 30 * NS_PER_SECOND,
                                        .error_lifetime = 2 * NS_PER_SECOND,
                                        .max_bytes = 8 << 20};

static const Action ACTIONS[] = {
    [PERMISSION_READ] = {"get"},
    [PERMISSION_WRITE] = {"create"},
    [PERMISSION_AGENT] = {"create", "agent"},
};

struct ClusterAccess {
    KubeClient *kube;
    Reviews *reviews;
    Bindings *bindings;
    TokenFile *static_tokens; /* may be NULL */
    Sessions *sessions;       /* may be NULL */
    Memo *users;              /* by token: the user, as JSON */
    Memo *grants; /* by user and permission: EVERY_NAMESPACE, or names joined by spaces */
};

typedef struct {
    Reviews *reviews;
    const char *token;
} WhoQuestion;

typedef struct {
    Reviews *reviews;
    const json_t *user;
    Action action;
    char **candidates; /* NULL if they are not known */
} WhereQuestion;

ClusterAccess *cluster_access_new(const char *kubeconfig, const char *static_tokens,
                                  Sessions *sessions, GError **error)
{
    g_autoptr(ClusterAccess) access = g_new0(ClusterAccess, 1);
    if (static_tokens && !(access->static_tokens = token_file_open_folder(static_tokens, error)))
        return NULL;
    access->kube = kube_client_open(kubeconfig, NULL, error);
    if (!access->kube)
        return NULL;
    access->sessions = sessions;
    access->reviews = reviews_new(access->kube);
    access->bindings = bindings_new(access->kube);
    access->users = memo_new(CACHE_LIMITS);
    access->grants = memo_new(CACHE_LIMITS);
    return g_steal_pointer(&access);
}

void cluster_access_free(ClusterAccess *access)
{
    g_clear_pointer(&access->grants, memo_free);
    g_clear_pointer(&access->users, memo_free);
    g_clear_pointer(&access->bindings, bindings_free);
    g_clear_pointer(&access->reviews, reviews_free);
    g_clear_pointer(&access->kube, kube_client_free);
    g_clear_pointer(&access->static_tokens, token_file_free);
    g_free(access);
}

/* What a JSON Web Token says of itself, unverified; NULL for any other token. */
static json_t *read_claims(const char *token)
{
    g_auto(GStrv) parts = g_strsplit(token, ".", 4);
    if (g_strv_length(parts) != 3)
        return NULL;
    g_autofree char *padded =
        g_strconcat(g_strdelimit(g_strdelimit(parts[1], "-", '+'), "_", '/'), "==", NULL);
    size_t size;
    g_autofree char *text = (char *)g_base64_decode(padded, &size);
    return json_loadb(text, size, 0, NULL);
}

/* The API server honours a token for a minute past its end, and the cache would add to that. */
static bool check_claims(const char *token, GError **error)
{
    g_autoptr(json_t) claims = read_claims(token);
    const json_t *expires = json_at(claims, "exp");
    if (!claims)
        return fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                         "the token is neither a static token nor a service account's; "
                         "\"kubectl kiln token\" prints one");
    if (json_is_number(expires) && json_number_value(expires) * NS_PER_SECOND <= (double)time_now())
        return fail_with(error, KILN_ERROR_UNAUTHENTICATED, "the token has expired; get a new one");
    return true;
}

static char *ask_who(const void *data, GError **error)
{
    const WhoQuestion *question = data;
    g_autoptr(json_t) user = review_token(question->reviews, question->token, error);
    return user ? json_to_text(user) : NULL;
}

static json_t *static_user(char **names, GError **error)
{
    if (names[1]) {
        fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                  "the static token is listed more than once; give each user its own");
        return NULL;
    }
    g_autofree char *name = g_strconcat(STATIC_USER_PREFIX, names[0], NULL);
    return json_pack("{s:o}", "user", json_text(name));
}

json_t *cluster_access_user(ClusterAccess *access, const char *token, GError **error)
{
    g_auto(GStrv) names =
        access->static_tokens ? token_file_find(access->static_tokens, token) : NULL;
    if (names)
        return static_user(names, error);
    if (access->sessions && is_session_token(token)) {
        g_autoptr(json_t) session = sessions_open(access->sessions, SEALED_TOKEN, token, error);
        return json_incref(json_at(session, "user"));
    }
    if (!check_claims(token, error))
        return NULL;
    g_autofree char *user =
        memo_get(access->users, token, ask_who, &(WhoQuestion){access->reviews, token}, error);
    return user ? json_loads(user, 0, NULL) : NULL;
}

static void deny(const WhereQuestion *question, GError **error)
{
    const char *name = json_string_at(question->user, "user");
    if (question->action.subresource)
        fail_with(
            error, KILN_ERROR_DENIED,
            "%s is not an agent: that takes \"create\" on profiles/agent in the whole cluster",
            name);
    else
        fail_with(
            error, KILN_ERROR_DENIED,
            "%s may not \"%s\" profiles.kiln.dev in any namespace; bind it to the ClusterRole "
            "kiln-%s",
            name, question->action.verb,
            g_str_equal(question->action.verb, "get") ? "reader" : "writer");
}

static char *ask_where(const void *data, GError **error)
{
    const WhereQuestion *question = data;
    bool allowed;
    if (!review_action(question->reviews, question->user, question->action, NULL, &allowed, error))
        return NULL;
    if (allowed)
        return g_strdup(EVERY_NAMESPACE);

    g_autoptr(GString) names = g_string_new(NULL);
    for (char **name = question->candidates; name && *name; name++) {
        if (!review_action(question->reviews, question->user, question->action, *name, &allowed,
                           error))
            return NULL;
        if (allowed)
            g_string_append_printf(names, "%s%s", names->len ? " " : "", *name);
    }
    if (names->len)
        return g_strdup(names->str);
    deny(question, error);
    return NULL;
}

static char *find_grant(ClusterAccess *access, const json_t *user, Permission permission,
                        GError **error)
{
    /* Those who may act everywhere need no list of bindings, so its lack is no error yet. */
    g_autoptr(GError) unlisted = NULL;
    g_auto(GStrv) candidates = permission == PERMISSION_AGENT
                                   ? NULL
                                   : bindings_namespaces(access->bindings, user, &unlisted);

    /* With the candidates in the key, a first or last binding in a namespace counts at once. */
    g_autofree char *who = json_to_text(user);
    g_autofree char *where = candidates ? g_strjoinv(" ", candidates) : g_strdup("?");
    g_autofree char *key = g_strdup_printf("%d %s %s", permission, who, where);
    WhereQuestion question = {access->reviews, user, ACTIONS[permission], candidates};
    char *grant = memo_get(access->grants, key, ask_where, &question, unlisted ? NULL : error);
    if (!grant && unlisted)
        g_propagate_error(error, g_steal_pointer(&unlisted));
    return grant;
}

static char *home_of(const char *user)
{
    if (!g_str_has_prefix(user, SERVICE_ACCOUNT_PREFIX))
        return NULL;
    const char *namespace = user + strlen(SERVICE_ACCOUNT_PREFIX);
    return g_strndup(namespace, strcspn(namespace, ":"));
}

/* For a service account's token, whose claims its review has proved. */
static void note_bound_pod(Scope *scope, const char *token)
{
    g_autoptr(json_t) claims = read_claims(token);
    const json_t *bound = json_object_get(claims, "kubernetes.io");
    scope->pod = g_strdup(json_string_at(bound, "pod.name"));
    scope->pod_uid = g_strdup(json_string_at(bound, "pod.uid"));
}

Scope *cluster_access_check(ClusterAccess *access, const char *token, Permission permission,
                            GError **error)
{
    g_autoptr(json_t) user = cluster_access_user(access, token, error);
    if (user && permission == PERMISSION_KNOWN)
        return scope_new((const char *[]){NULL});
    g_autofree char *grant = user ? find_grant(access, user, permission, error) : NULL;
    if (!grant)
        return NULL;
    g_auto(GStrv) namespaces =
        g_str_equal(grant, EVERY_NAMESPACE) ? NULL : g_strsplit(grant, " ", -1);
    Scope *scope = scope_new((const char *const *)namespaces);
    scope->user = g_strdup(json_string_at(user, "user"));
    scope->home = home_of(scope->user);
    if (scope->home && permission == PERMISSION_WRITE)
        note_bound_pod(scope, token);
    return scope;
}
