#include "collector/pods/sender.h"

#include "lib/push/push.h"

/* A kubelet reports a pod's address about a second after its containers start. */
#define NEW_POD_WAIT (3 * NS_PER_SECOND)

typedef struct {
    PodDirectory *directory;
    const Scope *scope;
    bool by_token; /* it is the pod that the token is bound to */
    char *address; /* NULL if it is not known */
    int64_t wait_until;
} Sender;

/* Grafana Alloy, or its predecessor, passes on what other pods' processes did. */
static bool is_relayed(const HttpRequest *request)
{
    return http_request_header(request, "X-Alloy-Id") || http_request_header(request, "X-Agent-Id");
}

/* A proxy's own address must not count. What it says of its client need not be checked, as a caller
 * may name any pod by tags anyway. After several proxies, the list is no address: the first may
 * be in another network, whose addresses are this one's too. */
static char *address_of(const HttpRequest *request)
{
    const char *client = http_request_header(request, "X-Forwarded-For")
                             ?: http_request_header(request, "X-Real-IP");
    if (client)
        return address_normalize(client);
    if (http_request_header(request, "Forwarded") || http_request_header(request, "Via"))
        return NULL;
    g_autofree char *peer = http_request_peer(request);
    return peer ? address_normalize(peer) : NULL;
}

static Labels *find_pod(const Sender *sender, const char *key, const char *uid,
                        const Profile *profile, int64_t *started)
{
    if (!sender->directory || !key)
        return NULL;
    bool local = g_str_has_prefix(key, "127.") || g_str_equal(key, "::1");
    PodQuestion question = {key, uid, profile->from, profile->to, local ? 0 : sender->wait_until};
    g_autoptr(KnownPod) pod = pod_directory_find(sender->directory, question);
    if (!pod)
        return NULL;
    *started = pod->started;
    return known_pod_labels(pod, labels_get(profile->labels, "container"));
}

static Labels *find_own_pod(const Sender *sender, const Profile *profile, int64_t *started)
{
    const Scope *scope = sender->scope;
    if (!sender->by_token)
        return find_pod(sender, sender->address, NULL, profile, started);
    g_autofree char *key = g_strconcat(scope->home, "/", scope->pod, NULL);
    Labels *labels = find_pod(sender, key, scope->pod_uid, profile, started) ?: labels_new();
    labels_set(labels, "namespace", scope->home);
    labels_set(labels, "pod", scope->pod);
    return labels;
}

/* Whether the tags could be of this pod. */
static bool agrees(const Labels *tags, const Labels *pod)
{
    const char *const names[] = {"cluster", "namespace", "pod"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const char *said = labels_get(tags, names[i]), *known = labels_get(pod, names[i]);
        if (*said && *known && !g_str_equal(said, known))
            return false;
    }
    return true;
}

/* A tag keeps its value, except those by which a workload and its revisions are found. */
static void add_pod_labels(Labels *tags, const Labels *pod)
{
    const char *const decisive[] = {"workload", "workload_kind", "revision", NULL};
    if (g_str_equal(labels_get(tags, "service"), UNKNOWN_SERVICE) && *labels_get(pod, "service"))
        labels_set(tags, "service", NULL);
    for (const Label *label = pod->items; label < pod->items + pod->count; label++) {
        const char *said = labels_get(tags, label->name);
        if (*said && (g_str_equal(said, label->value) || !g_strv_contains(decisive, label->name)))
            continue;
        if (*said) {
            g_autofree char *exported = g_strconcat("exported_", label->name, NULL);
            labels_set(tags, exported, said);
        }
        labels_set(tags, label->name, label->value);
    }
}

static bool adopt(Profile *profile, const Labels *pod, int64_t started, GError **error)
{
    add_pod_labels(profile->labels, pod);
    /* Nothing was held before the pod was there, when its predecessor may have been. */
    if (profile->type.kind == TYPE_SNAPSHOT && started > profile->from) {
        profile->from = started;
        profile->pod_time = profile->to - started;
    }
    return profile->labels->count <= MAX_LABELS ||
           fail_with(error, KILN_ERROR_LIMIT,
                     "with its pod's labels, the push is past the limit of %d; send fewer tags",
                     MAX_LABELS);
}

static bool label_profile(const Sender *sender, Profile *profile, GError **error)
{
    Labels *tags = profile->labels;
    int64_t started = 0;
    g_autoptr(Labels) own = find_own_pod(sender, profile, &started);
    if (own && agrees(tags, own) && scope_allows(sender->scope, labels_get(own, "namespace")))
        return adopt(profile, own, started, error);

    if (!scope_claim(sender->scope, tags, error))
        return false;
    if (!*labels_get(tags, "namespace") || !*labels_get(tags, "pod"))
        return true;
    g_autofree char *key =
        g_strconcat(labels_get(tags, "namespace"), "/", labels_get(tags, "pod"), NULL);
    g_autoptr(Labels) named = find_pod(sender, key, NULL, profile, &started);
    return !named || !agrees(tags, named) || adopt(profile, named, started, error);
}

/* Only Go's SDK sends a session. Without one or a pod, replicas would be one series, whose
 * snapshots are averaged and not added. */
static void tell_hosts_apart(Profile *profile, const char *address)
{
    Labels *labels = profile->labels;
    if (profile->type.kind == TYPE_SNAPSHOT && labels->count < MAX_LABELS &&
        !*labels_get(labels, "pod") && !*labels_get(labels, "session"))
        labels_set(labels, "session", address);
}

bool sender_label_profiles(PodDirectory *directory, const HttpRequest *request, const Scope *scope,
                           const GPtrArray *profiles, GError **error)
{
    bool stale = false;
    if (directory && profiles->len && !pod_directory_ready(directory, &stale, error))
        return false;
    bool relayed = is_relayed(request);
    g_autofree char *address = relayed ? NULL : address_of(request);
    Sender sender = {directory, scope, scope->pod && !relayed, address,
                     time_monotonic() + NEW_POD_WAIT};
    for (unsigned i = 0; i < profiles->len; i++) {
        Profile *profile = profiles->pdata[i];
        if (!label_profile(&sender, profile, error))
            return false;
        tell_hosts_apart(profile, address);
        if (stale && !*labels_get(profile->labels, "node"))
            profile_warn(profile, "it is stored without its pod's labels, as the collector "
                                  "cannot watch pods; see the collector's log");
    }
    return true;
}
