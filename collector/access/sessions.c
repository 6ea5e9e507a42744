#include "collector/access/sessions.h"

#include "collector/access/envelope.h"
#include "collector/access/ledger.h"
#include "lib/base/time.h"

static const char *const PREFIXES[] = {
    [SEALED_ATTEMPT] = "kiln-attempt.",
    [SEALED_TOKEN] = "kiln-session.",
    [SEALED_RENEWAL] = "kiln-renewal.",
};

struct Sessions {
    KubeClient *kube;
    Ledger *ledger;
    char *settings;
};

Sessions *sessions_new(const char *kubeconfig, const char *secret, const char *settings,
                       GError **error)
{
    KubeClient *kube = kube_client_open(kubeconfig, NULL, error);
    if (!kube)
        return NULL;
    Sessions *sessions = g_new(Sessions, 1);
    *sessions = (Sessions){kube, ledger_new(kube, secret), g_strdup(settings)};
    return sessions;
}

void sessions_free(Sessions *sessions)
{
    ledger_free(sessions->ledger);
    kube_client_free(sessions->kube);
    g_free(sessions->settings);
    g_free(sessions);
}

char *sessions_seal(Sessions *sessions, Sealed kind, const json_t *content, GError **error)
{
    g_autofree char *key = ledger_key(sessions->ledger, true, error);
    if (!key)
        return NULL;
    g_autofree char *purpose = g_strconcat(PREFIXES[kind], sessions->settings, NULL);
    g_autofree char *sealed = envelope_seal(key, purpose, content);
    return g_strconcat(PREFIXES[kind], sealed, NULL);
}

static int64_t time_at(const json_t *content, const char *name)
{
    return json_integer_value(json_at(content, name));
}

json_t *sessions_open(Sessions *sessions, Sealed kind, const char *text, GError **error)
{
    g_autofree char *key = ledger_key(sessions->ledger, false, error);
    if (!key)
        return NULL;
    g_autofree char *purpose = g_strconcat(PREFIXES[kind], sessions->settings, NULL);
    g_autoptr(json_t) content = *key && g_str_has_prefix(text, PREFIXES[kind])
                                    ? envelope_open(key, purpose, text + strlen(PREFIXES[kind]))
                                    : NULL;
    const char *id = json_string_at(content, "id"), *problem = NULL;
    if (!content)
        problem = "is not known here";
    else if (id && ledger_has_ended(sessions->ledger, id, time_at(content, "ends")))
        problem = "was signed out";
    else if (time_at(content, "expires") <= time_now() / NS_PER_SECOND)
        problem = "has expired";
    else
        return g_steal_pointer(&content);
    fail_with(error, KILN_ERROR_UNAUTHENTICATED, "the %s %s; sign in again",
              kind == SEALED_ATTEMPT ? "attempt to sign in" : "session", problem);
    return NULL;
}

bool sessions_end(Sessions *sessions, const json_t *opened, GError **error)
{
    return ledger_end(sessions->ledger, json_string_at(opened, "id"), time_at(opened, "ends"),
                      error);
}

bool is_session_token(const char *token)
{
    return g_str_has_prefix(token, PREFIXES[SEALED_TOKEN]);
}
