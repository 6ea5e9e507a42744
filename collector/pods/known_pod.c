#include "collector/pods/known_pod.h"

#include <arpa/inet.h>

#include "lib/base/time.h"
#include "lib/kube/target.h"

char *address_normalize(const char *text)
{
    struct in6_addr v6;
    struct in_addr v4;
    char normal[INET6_ADDRSTRLEN];
    if (inet_pton(AF_INET, text, &v4) == 1)
        return g_strdup(text);
    if (inet_pton(AF_INET6, text, &v6) != 1)
        return NULL;
    return g_strdup(IN6_IS_ADDR_V4MAPPED(&v6)
                        ? inet_ntop(AF_INET, v6.s6_addr + 12, normal, sizeof normal)
                        : inet_ntop(AF_INET6, &v6, normal, sizeof normal));
}

static char **own_addresses(const json_t *pod)
{
    GPtrArray *addresses = g_ptr_array_new();
    const json_t *all = json_at(pod, "status.podIPs");
    size_t count = json_is_true(json_at(pod, "spec.hostNetwork")) ? 0 : json_array_size(all) ?: 1;
    for (size_t i = 0; i < count; i++) {
        const char *text =
            json_string_at(json_array_get(all, i), "ip") ?: json_string_at(pod, "status.podIP");
        char *address = text ? address_normalize(text) : NULL;
        if (address)
            g_ptr_array_add(addresses, address);
    }
    g_ptr_array_add(addresses, NULL);
    return (char **)g_ptr_array_free(addresses, FALSE);
}

static const char *pod_label(const json_t *pod, const char *name)
{
    return json_string_value(json_object_get(json_at(pod, "metadata.labels"), name));
}

/* For a pod that the controller has not marked: as much as the Pod itself says. */
static PodTarget *target_from_owner(const json_t *pod)
{
    PodTarget *target = pod_target_new();
    size_t i;
    json_t *owner;
    json_array_foreach (json_at(pod, "metadata.ownerReferences"), i, owner) {
        const char *kind = json_string_at(owner, "kind"), *name = json_string_at(owner, "name");
        if (!json_is_true(json_at(owner, "controller")) || !kind || !name)
            continue;
        const char *hash = pod_label(pod, "pod-template-hash"), *dash = strrchr(name, '-');
        bool deployed = g_str_equal(kind, "ReplicaSet") && dash && g_strcmp0(dash + 1, hash) == 0;
        target->workload_kind = g_strdup(deployed ? "Deployment" : kind);
        target->workload = g_strndup(name, deployed ? (size_t)(dash - name) : strlen(name));
        target->job = g_str_equal(kind, "Job") ? g_strdup(name) : NULL;
        target->revision = g_strdup(hash ?: pod_label(pod, "controller-revision-hash"));
        break;
    }
    target->service = g_strdup(pod_label(pod, "app.kubernetes.io/name") ?: target->workload);
    return target;
}

static bool has_sdk_settings(const json_t *container)
{
    size_t i;
    json_t *variable;
    json_array_foreach (json_at(container, "env"), i, variable) {
        const char *name = json_string_at(variable, "name") ?: "";
        if (g_str_has_prefix(name, "PYROSCOPE_") || g_str_equal(name, "KILN_TOKEN"))
            return true;
    }
    return false;
}

/* The only container that is set up for an SDK, else the only one that runs on; else NULL. */
static const char *container_with_sdk(const GPtrArray *containers, size_t regular)
{
    const char *configured = NULL, *lasting = NULL;
    unsigned configured_count = 0, lasting_count = 0;
    for (unsigned i = 0; i < containers->len; i++) {
        const json_t *container = containers->pdata[i];
        if (has_sdk_settings(container) && !configured_count++)
            configured = json_string_at(container, "name");
        if ((i < regular || json_at(container, "restartPolicy")) && !lasting_count++)
            lasting = json_string_at(container, "name");
    }
    return configured_count == 1 ? configured : lasting_count == 1 ? lasting : NULL;
}

/* As text, which takes a fraction of the memory: most pods never push. */
static char *encode_labels(const json_t *pod)
{
    g_autoptr(PodTarget) target =
        pod_target_from_pod(pod, TARGET_DEFAULT_FREQUENCY) ?: target_from_owner(pod);
    g_autoptr(GPtrArray) containers = g_ptr_array_new();
    size_t i;
    json_t *container;
    json_array_foreach (json_at(pod, "spec.containers"), i, container)
        g_ptr_array_add(containers, container);
    size_t regular = containers->len;
    json_array_foreach (json_at(pod, "spec.initContainers"), i, container)
        g_ptr_array_add(containers, container);

    json_t *by_container = json_object();
    for (i = 0; i < containers->len; i++) {
        const char *name = json_string_at(containers->pdata[i], "name") ?: "";
        g_autoptr(Labels) own = pod_target_labels(target, pod, name);
        json_object_set_new(
            by_container, name,
            json_pack("[s, s]", labels_get(own, "image"), labels_get(own, "version")));
    }
    g_autoptr(Labels) common = pod_target_labels(target, pod, NULL);
    g_autoptr(json_t) all =
        json_pack("{s:o, s:o, s:s*}", "pod", labels_to_json(common), "containers", by_container,
                  "sdk", container_with_sdk(containers, regular));
    g_autofree char *text = json_to_text(all);
    return g_strdup(text); /* without the room that it grew in */
}

Labels *known_pod_labels(const KnownPod *pod, const char *container)
{
    g_autoptr(json_t) all = json_loads(pod->labels, 0, NULL);
    Labels *labels = labels_from_json(json_at(all, "pod"));
    container = *container ? container : json_string_at(all, "sdk") ?: "";
    const json_t *own = json_object_get(json_at(all, "containers"), container);
    if (own) {
        labels_set(labels, "container", container);
        labels_set(labels, "image", json_string_value(json_array_get(own, 0)));
        labels_set(labels, "version", json_string_value(json_array_get(own, 1)));
    }
    return labels;
}

KnownPod *known_pod_new(const json_t *pod)
{
    const char *phase = json_string_at(pod, "status.phase") ?: "";
    KnownPod *known = g_atomic_rc_box_new(KnownPod);
    *known = (KnownPod){
        .key = g_strdup_printf("%s/%s", json_string_at(pod, "metadata.namespace") ?: "",
                               json_string_at(pod, "metadata.name") ?: ""),
        .uid = g_strdup(json_string_at(pod, "metadata.uid") ?: ""),
        .addresses = own_addresses(pod),
        .ended = g_str_equal(phase, "Succeeded") || g_str_equal(phase, "Failed"),
        .labels = encode_labels(pod),
    };
    /* The first is by the node's clock, as a push's times are. */
    const char *started = json_string_at(pod, "status.startTime")
                              ?: json_string_at(pod, "metadata.creationTimestamp");
    if (started)
        time_parse(started, 0, &known->started, NULL);
    return known;
}

KnownPod *known_pod_ref(KnownPod *pod)
{
    return g_atomic_rc_box_acquire(pod);
}

static void known_pod_clear(void *data)
{
    KnownPod *pod = data;
    g_free(pod->key);
    g_free(pod->uid);
    g_strfreev(pod->addresses);
    g_free(pod->labels);
}

void known_pod_unref(KnownPod *pod)
{
    g_atomic_rc_box_release_full(pod, known_pod_clear);
}
