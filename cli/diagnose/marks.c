#include "cli/diagnose/marks.h"

#include "cli/frame/report.h"
#include "cli/remote/answer.h"
#include "cli/remote/pods.h"
#include "lib/kube/label_selector.h"
#include "lib/kube/target.h"

static bool check_running(Checklist *list, const json_t *pod)
{
    const char *name = answer_text(pod, "metadata.name"), *phase = answer_text(pod, "status.phase");
    const char *namespace = answer_text(pod, "metadata.namespace");
    if (g_str_equal(phase, "Running"))
        return checklist_add(list, VERDICT_OK, "pod", "%s/%s runs on %s", namespace, name,
                             answer_text(pod, "spec.nodeName"));
    if (g_str_equal(phase, "Succeeded") || g_str_equal(phase, "Failed")) {
        checklist_add(list, VERDICT_FAIL, "pod", "%s/%s has ended (%s)", namespace, name, phase);
        return checklist_fix(list, "look at the time when it ran: %s top pod/%s -n %s --from %s",
                             program_name(), name, namespace,
                             answer_text(pod, "metadata.creationTimestamp"));
    }
    g_autofree char *trouble = pod_trouble(pod);
    checklist_add(list, VERDICT_FAIL, "pod", "%s/%s is not running: %s", namespace, name,
                  trouble ? trouble : phase);
    return checklist_fix(list, "see why: kubectl -n %s describe pod %s", namespace, name);
}

static bool selects(const json_t *selector_json, const json_t *object)
{
    g_autoptr(LabelSelector) selector = label_selector_from_json(selector_json, NULL);
    g_autofree char **labels = kube_labels_from_json(json_at(object, "metadata.labels"));
    return selector && label_selector_matches(selector, labels);
}

static bool policy_selects(const json_t *policy, const char *kiln_namespace,
                           const json_t *namespace, const json_t *pod)
{
    const char *home = answer_text(policy, "metadata.namespace");
    const json_t *namespaces = json_at(policy, "spec.namespaceSelector");
    bool reaches = namespaces ? g_str_equal(home, kiln_namespace) && selects(namespaces, namespace)
                              : g_str_equal(home, answer_text(pod, "metadata.namespace"));
    return reaches && selects(json_at(policy, "spec.selector"), pod);
}

/* Those in the pod's namespace and in Kiln's that select the pod. */
static json_t *selecting_policies(KubeClient *kube, const char *kiln_namespace, const json_t *pod,
                                  GError **error)
{
    const char *homes[] = {answer_text(pod, "metadata.namespace"), kiln_namespace};
    g_autofree char *namespace_path = kube_path("v1", NULL, "namespaces", homes[0]);
    g_autoptr(json_t) namespace = kube_get(kube, namespace_path, error);
    g_autoptr(json_t) selecting = json_array();
    for (int i = 0; namespace && i < (g_str_equal(homes[0], homes[1]) ? 1 : 2); i++) {
        g_autofree char *path = kube_path(KILN_API_VERSION, homes[i], "profilingpolicies", NULL);
        g_autoptr(json_t) policies = kube_list(kube, &(KubeQuery){path}, error);
        if (!policies)
            return NULL;
        size_t index;
        json_t *policy;
        json_array_foreach (policies, index, policy)
            if (policy_selects(policy, kiln_namespace, namespace, pod))
                json_array_append(selecting, policy);
    }
    return namespace ? g_steal_pointer(&selecting) : NULL;
}

static const json_t *find_switched_off(const json_t *policies)
{
    size_t index;
    const json_t *policy;
    json_array_foreach (policies, index, policy)
        if (!json_array_size(json_at(policy, "spec.types")) &&
            !json_array_size(json_at(policy, "spec.scrape")))
            return policy;
    return NULL;
}

/* For a pod that is not marked: whether it should be. */
static bool check_policies(Checklist *list, KubeClient *kube, const char *kiln_namespace,
                           const json_t *pod)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) policies = selecting_policies(kube, kiln_namespace, pod, &cause);
    if (g_error_matches(cause, KILN_ERROR, KILN_ERROR_NOT_FOUND)) {
        checklist_add(list, VERDICT_FAIL, "policy", "the cluster has no ProfilingPolicy resource");
        return checklist_fix(list, "install Kiln's Helm chart");
    }
    if (!policies)
        return checklist_add(list, VERDICT_WARN, "policy", "not checked: %s", cause->message);
    if (!json_array_size(policies)) {
        checklist_add(list, VERDICT_FAIL, "policy", "no ProfilingPolicy selects the pod");
        return checklist_fix(list,
                             "create one in namespace %s, or widen one of: kubectl get "
                             "profilingpolicies -A",
                             answer_text(pod, "metadata.namespace"));
    }

    const json_t *off = find_switched_off(policies),
                 *policy = off ? off : json_array_get(policies, 0);
    const char *home = answer_text(policy, "metadata.namespace");
    const char *name = answer_text(policy, "metadata.name");
    if (!off)
        return checklist_add(list, VERDICT_OK, "policy", "%s/%s selects it", home, name);
    checklist_add(list, VERDICT_FAIL, "policy", "%s/%s selects the pod, and has no types", home,
                  name);
    return checklist_fix(list, "give it spec.types: kubectl -n %s edit profilingpolicy %s", home,
                         name);
}

static bool explain_unmarked(Checklist *list, KubeClient *kube, const char *kiln_namespace)
{
    g_autoptr(json_t) pods = pods_of_component(kube, kiln_namespace, "controller", NULL, NULL);
    bool any_ready = false;
    size_t index;
    const json_t *pod;
    json_array_foreach (pods, index, pod) {
        g_autofree char *trouble = pod_trouble(pod);
        any_ready = any_ready || !trouble;
    }
    if (pods && !any_ready) {
        checklist_add(list, VERDICT_FAIL, "label",
                      "the pod lacks the annotation " TARGET_ANNOTATION
                      ", and no controller is ready to set it");
        return checklist_fix(list, "see why: kubectl -n %s describe deploy/kiln-controller",
                             kiln_namespace);
    }
    checklist_add(list, VERDICT_FAIL, "label",
                  "the controller has not set " TARGET_ANNOTATION " on the pod");
    return checklist_fix(
        list,
        "check that the chart does not exclude the namespace, and read: kubectl -n "
        "%s logs deploy/kiln-controller",
        kiln_namespace);
}

static void describe_policy(Checklist *list, const PodTarget *target)
{
    g_autofree char *types = g_strjoinv(", ", target->sampling.types);
    g_autofree char *containers = g_strjoinv(", ", target->sampling.containers);
    const char *by = target->policy    ? target->policy
                     : target->capture ? "a capture"
                                       : "an annotation";
    if (*types)
        checklist_add(list, VERDICT_OK, "policy", "%s selects it: %s at %u Hz%s%s", by, types,
                      target->sampling.frequency, *containers ? ", only in " : "", containers);
    else
        checklist_add(list, VERDICT_OK, "policy", "%s selects it, with no continuous sampling", by);
}

bool marks_check(Checklist *list, KubeClient *kube, const char *kiln_namespace, const json_t *pod)
{
    if (!check_running(list, pod))
        return false;
    if (pod_opts_out(pod)) {
        checklist_add(list, VERDICT_FAIL, "policy",
                      "the pod opts out with the annotation " PROFILE_ANNOTATION "=false");
        return checklist_fix(list,
                             "remove it from the pod's template, or for this pod: kubectl -n %s "
                             "annotate pod %s " PROFILE_ANNOTATION "-",
                             answer_text(pod, "metadata.namespace"),
                             answer_text(pod, "metadata.name"));
    }

    g_autoptr(PodTarget) target = pod_target_from_pod(pod, G_MAXINT);
    if (!target)
        return check_policies(list, kube, kiln_namespace, pod) &&
               explain_unmarked(list, kube, kiln_namespace);
    describe_policy(list, target);
    bool labelled = json_object_get(json_at(pod, "metadata.labels"), TARGET_LABEL);
    return checklist_add(list, VERDICT_OK, "label", "%s, as the service \"%s\"",
                         labelled ? TARGET_LABEL "=true" : "the annotation " TARGET_ANNOTATION,
                         target->service ? target->service : answer_text(pod, "metadata.name"));
}
