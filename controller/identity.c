#include "controller/identity.h"

#define MAX_SERVICE_BYTES 253

static bool equal(const char *a, const char *b)
{
    return g_strcmp0(a, b) == 0;
}

static void set_workload(PodTarget *target, const char *kind, const char *name,
                         const char *revision)
{
    target->workload_kind = g_strdup(kind);
    target->workload = g_strdup(name);
    target->revision = g_strdup(revision);
}

/* The pod's ReplicaSet or Job is not in view: not yet, or no longer. */
static void guess_workload(const PodInfo *pod, PodTarget *target)
{
    /* A deleted Deployment's pods keep their identity for their last seconds. */
    g_autoptr(PodTarget) last =
        pod->terminating ? pod_target_parse(pod_target_annotation(pod), 1) : NULL;
    const char *name = pod->owner.name;
    const char *dash = strrchr(name, '-');
    if (last && last->workload) {
        set_workload(target, last->workload_kind, last->workload, last->revision);
    } else if (dash && equal(dash + 1, kube_labels_get(pod->labels, "pod-template-hash"))) {
        g_autofree char *deployment = g_strndup(name, dash - name);
        set_workload(target, "Deployment", deployment, NULL);
    } else {
        set_workload(target, pod->owner.kind, name, NULL);
    }
}

static void resolve_workload(const State *state, const PodInfo *pod, PodTarget *target)
{
    const OwnerRef *owner = &pod->owner;
    if (!owner->name)
        return;
    bool is_job = equal(owner->kind, "Job");
    if (!is_job && !equal(owner->kind, "ReplicaSet")) {
        set_workload(target, owner->kind, owner->name,
                     kube_labels_get(pod->labels, "controller-revision-hash"));
        return;
    }
    target->job = is_job ? g_strdup(owner->name) : NULL;
    const OwnerInfo *info =
        state_get(state, is_job ? KIND_JOB : KIND_REPLICA_SET, pod->namespace, owner->name);
    if (!info || !equal(info->uid, owner->uid)) {
        guess_workload(pod, target);
        return;
    }
    const OwnerRef *top = info->owner.name ? &info->owner : owner;
    set_workload(target, top->kind, top->name,
                 info->revision ?: kube_labels_get(pod->labels, "pod-template-hash"));
}

/* Sets `services`, and returns the name of the one that describes the pod best. */
static const char *resolve_services(const State *state, const PodInfo *pod, PodTarget *target)
{
    g_autoptr(GString) names = g_string_new("");
    const char *best = NULL;
    unsigned best_score = 0;
    for (const GSList *link = state_services(state, pod->namespace); link; link = link->next) {
        const ServiceInfo *service = link->data;
        if (!label_selector_matches(service->selector, pod->labels))
            continue;
        if (names->len + 1 + strlen(service->name) <= MAX_LABEL_VALUE_BYTES)
            g_string_append_printf(names, "%s%s", names->len ? "," : "", service->name);
        unsigned score = equal(service->name, target->workload)
                             ? G_MAXUINT
                             : label_selector_size(service->selector);
        if (score > best_score) {
            best = service->name;
            best_score = score;
        }
    }
    target->services = best ? g_strdup(names->str) : NULL;
    return best;
}

void identity_resolve(const State *state, const PodInfo *pod, PodTarget *target)
{
    resolve_workload(state, pod, target);
    g_autofree char *declared = g_strdup(kube_labels_get(pod->annotations, SERVICE_ANNOTATION));
    const char *candidates[] = {
        declared ? g_strstrip(declared) : NULL,
        resolve_services(state, pod, target),
        kube_labels_get(pod->labels, "app.kubernetes.io/name"),
        target->workload,
        pod->name,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(candidates) && !target->service; i++)
        if (candidates[i] && *candidates[i] && strlen(candidates[i]) <= MAX_SERVICE_BYTES)
            target->service = g_strdup(candidates[i]);
    target->zone = g_strdup(state_get(state, KIND_NODE, NULL, pod->node));
    target->cluster = g_strdup(state->settings.cluster);
}

bool identity_belongs_to(const State *state, const PodInfo *pod, const char *kind, const char *name)
{
    if (equal(kind, "Pod"))
        return equal(pod->name, name);
    if (equal(kind, "Service")) {
        const ServiceInfo *service = state_get(state, KIND_SERVICE, pod->namespace, name);
        return service && label_selector_matches(service->selector, pod->labels);
    }
    g_autoptr(PodTarget) target = pod_target_new();
    resolve_workload(state, pod, target);
    return (equal(pod->owner.kind, kind) && equal(pod->owner.name, name)) ||
           (equal(target->workload_kind, kind) && equal(target->workload, name));
}
