#include "cli/remote/pods.h"

#include <string.h>

#include "lib/kube/label_selector.h"
#include "lib/kube/target.h"

bool live_resource_from_operands(const Args *args, Remote *remote, LiveResource *resource,
                                 GError **error)
{
    const char *first = args_operand(args, 0);
    resource->name = args_operand(args, args_count(args) - 1);
    if (args_count(args) > 1)
        resource->kind = resource_kind_find(first);
    else if (strpbrk(first, "/{="))
        resource->kind = resource_parse(first, &resource->name);
    else
        resource->kind = resource_kind_find("pod");
    if (!resource->kind || resource->kind->cluster_wide || !*resource->name)
        return fail_with(
            error, KILN_ERROR_USAGE,
            "expected a pod, a workload or a Service, such as pod/web-0 or deploy/web, "
            "not \"%s\"",
            first);

    resource->kube = remote_kube(remote, error);
    if (!resource->kube || !remote_namespace(remote, &resource->namespace, error))
        return false;
    if (!resource->namespace)
        resource->namespace = kube_config_namespace(kube_client_config(resource->kube));
    return true;
}

json_t *live_resource_get(const LiveResource *resource, GError **error)
{
    const ResourceKind *kind = resource->kind;
    g_autofree char *path =
        kube_path(kind->api_version, resource->namespace, kind->plural, resource->name);
    g_autoptr(GError) cause = NULL;
    json_t *object = kube_get(resource->kube, path, &cause);
    if (g_error_matches(cause, KILN_ERROR, KILN_ERROR_NOT_FOUND))
        fail_with(error, KILN_ERROR_NOT_FOUND,
                  "there is no %s %s in namespace %s: check the name, or pass -n NAMESPACE",
                  kind->kind, resource->name, resource->namespace);
    else if (cause)
        g_propagate_error(error, g_steal_pointer(&cause));
    return object;
}

json_t *pods_of(const LiveResource *resource, GError **error)
{
    const char *kind = resource->kind->kind;
    g_autoptr(json_t) owner = live_resource_get(resource, error);
    if (!owner)
        return NULL;
    if (g_str_equal(kind, "Pod"))
        return json_pack("[O]", owner);

    const json_t *spec = json_at(owner, "spec.selector");
    if (!json_object_size(spec)) {
        fail_with(error, KILN_ERROR_USAGE, "%s %s has no pod selector: name one of its pods", kind,
                  resource->name);
        return NULL;
    }
    g_autoptr(LabelSelector) selector = g_str_equal(kind, "Service")
                                            ? label_selector_from_map(spec)
                                            : label_selector_from_json(spec, error);
    if (!selector)
        return NULL;
    g_autofree char *labels = label_selector_to_string(selector);
    g_autofree char *path = kube_path("v1", resource->namespace, "pods", NULL);
    return kube_list(resource->kube, &(KubeQuery){.path = path, .label_selector = labels}, error);
}

json_t *pods_of_component(KubeClient *kube, const char *kiln_namespace, const char *component,
                          const char *node, GError **error)
{
    g_autofree char *path = kube_path("v1", kiln_namespace, "pods", NULL);
    g_autofree char *labels =
        g_strconcat("app.kubernetes.io/name=kiln,app.kubernetes.io/component=", component, NULL);
    g_autofree char *fields = node ? g_strconcat("spec.nodeName=", node, NULL) : NULL;
    return kube_list(kube, &(KubeQuery){path, labels, fields}, error);
}

static const json_t *find_condition(const json_t *pod, const char *type)
{
    return json_find(json_at(pod, "status.conditions"), "type", type);
}

static char *reason_with_message(const char *reason, const char *message)
{
    return g_strchomp(g_strjoin(": ", reason, message && *message ? message : NULL, NULL));
}

char *pod_trouble(const json_t *pod)
{
    if (json_at(pod, "metadata.deletionTimestamp"))
        return g_strdup("Terminating");
    if (g_strcmp0(json_string_at(find_condition(pod, "Ready"), "status"), "True") == 0)
        return NULL;
    const json_t *scheduled = find_condition(pod, "PodScheduled");
    if (g_strcmp0(json_string_at(scheduled, "status"), "False") == 0)
        return reason_with_message("Unschedulable", json_string_at(scheduled, "message"));

    size_t index;
    const json_t *container;
    json_array_foreach (json_at(pod, "status.containerStatuses"), index, container) {
        const char *reason = json_string_at(container, "state.waiting.reason");
        const char *last_words = json_string_at(container, "lastState.terminated.message");
        if (reason)
            return reason_with_message(
                reason,
                last_words ? last_words : json_string_at(container, "state.waiting.message"));
    }
    const char *phase = json_string_at(pod, "status.phase");
    return g_strdup(!phase || g_str_equal(phase, "Running") ? "not ready" : phase);
}

bool pod_opts_out(const json_t *pod)
{
    const json_t *annotations = json_at(pod, "metadata.annotations");
    return pod_target_opts_out(json_string_value(json_object_get(annotations, PROFILE_ANNOTATION)));
}
