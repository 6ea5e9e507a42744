#include "cli/diagnose/preflight.h"

#include <string.h>

#include "lib/kube/target.h"

#define ENFORCE_LABEL "pod-security.kubernetes.io/enforce"
#define DEFAULT_CLASS_ANNOTATION "storageclass.kubernetes.io/is-default-class"

static void add_unchecked(Checklist *list, const char *step, const GError *cause)
{
    checklist_add(list, VERDICT_WARN, step, "not checked: %s", cause->message);
}

/* Asks admission about a pod with the agent's rights. Unlike the namespace's label, that also
 * covers a cluster-wide default level and other policy engines. */
static bool dry_run_agent(KubeClient *kube, const char *namespace, GError **error)
{
    g_autoptr(json_t) pod = json_pack(
        "{s:s, s:s, s:{s:s}, s:{s:b, s:[{s:s, s:s, s:{s:{s:[ss]}}}], s:[{s:s, s:{s:s}}]}}",
        "apiVersion", "v1", "kind", "Pod", "metadata", "generateName", "kiln-check-", "spec",
        "hostPID", true, "containers", "name", "agent", "image", "kiln", "securityContext",
        "capabilities", "add", "BPF", "PERFMON", "volumes", "name", "cgroup", "hostPath", "path",
        "/sys/fs/cgroup");
    g_autofree char *pods = kube_path("v1", namespace, "pods", NULL);
    g_autofree char *path = g_strconcat(pods, "?dryRun=All", NULL);
    g_autoptr(json_t) answer = kube_create(kube, path, pod, error);
    return answer != NULL;
}

static char *enforced_level(KubeClient *kube, const char *namespace, GError **error)
{
    g_autofree char *path = kube_path("v1", NULL, "namespaces", namespace);
    g_autoptr(json_t) object = kube_get(kube, path, error);
    const json_t *labels = json_at(object, "metadata.labels");
    return g_strdup(json_string_value(json_object_get(labels, ENFORCE_LABEL)));
}

void preflight_admission(Checklist *list, KubeClient *kube, const char *namespace)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *level = enforced_level(kube, namespace, &cause);
    bool is_new = g_error_matches(cause, KILN_ERROR, KILN_ERROR_NOT_FOUND);

    /* A new namespace gets the cluster's default level, as does any other without the label. */
    g_autofree char *stand_in_level = is_new ? enforced_level(kube, "default", NULL) : NULL;
    g_clear_error(&cause);
    bool admitted = !stand_in_level && dry_run_agent(kube, is_new ? "default" : namespace, &cause);
    bool refused = (cause && strstr(cause->message, "violates PodSecurity")) ||
                   (!admitted && level && !g_str_equal(level, "privileged"));

    if (admitted) {
        checklist_add(list, VERDICT_OK, "admission", "Pod Security lets the agent run in %s %s",
                      is_new ? "a new namespace" : "namespace", namespace);
        return;
    }
    if (refused)
        checklist_add(list, VERDICT_FAIL, "admission",
                      "Pod Security (%s) refuses the agent in namespace %s: it needs hostPID, a "
                      "hostPath and BPF capabilities",
                      level ? level : "the cluster's default level", namespace);
    else if (cause)
        add_unchecked(list, "admission", cause);
    else
        checklist_add(list, VERDICT_WARN, "admission",
                      "namespace %s does not exist yet, so its Pod Security level is unknown",
                      namespace);
    g_autofree char *create =
        is_new ? g_strdup_printf("kubectl create namespace %s && ", namespace) : g_strdup("");
    if (refused || !cause)
        checklist_fix(list, "%skubectl label --overwrite namespace %s " ENFORCE_LABEL "=privileged",
                      create, namespace);
}

static bool has_argument(const json_t *container, const char *wanted)
{
    size_t index;
    const json_t *argument;
    json_array_foreach (json_at(container, "args"), index, argument)
        if (g_strcmp0(json_string_value(argument), wanted) == 0)
            return true;
    return false;
}

void preflight_cilium(Checklist *list, KubeClient *kube, const char *namespace)
{
    g_autoptr(json_t) api = kube_get(kube, "/apis/cilium.io/v2", NULL);
    if (!api)
        return;
    g_autofree char *path = kube_path("apps/v1", namespace, "deployments", "kiln-controller");
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) controller = kube_get(kube, path, &cause);
    const json_t *containers = json_at(controller, "spec.template.spec.containers");
    if (g_error_matches(cause, KILN_ERROR, KILN_ERROR_NOT_FOUND)) {
        checklist_add(list, VERDICT_OK, "cilium",
                      "Helm will install Kiln so that it labels no pod; with plain manifests, give "
                      "the controller --no-label");
    } else if (cause) {
        add_unchecked(list, "cilium", cause);
    } else if (has_argument(json_array_get(containers, 0), "--no-label")) {
        checklist_add(list, VERDICT_OK, "cilium", "Kiln labels no pod, so it changes no identity");
    } else {
        checklist_add(list, VERDICT_WARN, "cilium",
                      "the label " TARGET_LABEL " gives each profiled pod a new security identity");
        checklist_fix(list, "unless you select pods by that label, upgrade the chart with --set "
                            "controller.labelPods=false");
    }
}

static void check_classes(Checklist *list, KubeClient *kube)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) classes =
        kube_list(kube, &(KubeQuery){"/apis/storage.k8s.io/v1/storageclasses"}, &cause);
    if (!classes) {
        add_unchecked(list, "storage", cause);
        return;
    }

    size_t index;
    const json_t *class;
    json_array_foreach (classes, index, class) {
        const json_t *mark =
            json_object_get(json_at(class, "metadata.annotations"), DEFAULT_CLASS_ANNOTATION);
        if (g_strcmp0(json_string_value(mark), "true") == 0) {
            checklist_add(list, VERDICT_OK, "storage", "the default storage class is %s",
                          json_string_at(class, "metadata.name"));
            return;
        }
    }
    const char *example = json_string_at(json_array_get(classes, 0), "metadata.name");
    checklist_add(list, VERDICT_WARN, "storage",
                  "there is no default storage class, so the collector's claim would stay Pending");
    checklist_fix(list,
                  "install with --set collector.persistence.storageClass=%s, or with --set "
                  "collector.persistence.enabled=false",
                  example ? example : "NAME");
}

void preflight_storage(Checklist *list, KubeClient *kube, const char *namespace)
{
    g_autofree char *stateless = kube_path("apps/v1", namespace, "deployments", "kiln-collector");
    g_autoptr(json_t) deployment = kube_get(kube, stateless, NULL);
    if (deployment) {
        checklist_add(list, VERDICT_OK, "storage", "the collectors use ClickHouse, and no volume");
        return;
    }
    g_autofree char *path =
        kube_path("v1", namespace, "persistentvolumeclaims", "data-kiln-collector-0");
    g_autoptr(json_t) claim = kube_get(kube, path, NULL);
    const char *phase = json_string_at(claim, "status.phase");
    if (g_strcmp0(phase, "Bound") == 0) {
        checklist_add(list, VERDICT_OK, "storage", "the collector's claim has a volume of %s",
                      json_string_at(claim, "status.capacity.storage"));
        return;
    }
    if (phase) {
        checklist_add(list, VERDICT_WARN, "storage", "the collector's claim is %s", phase);
        checklist_fix(list, "see why: kubectl -n %s describe pvc data-kiln-collector-0", namespace);
    }
    check_classes(list, kube);
}

typedef struct {
    const char *verb, *group, *resource, *subresource, *name;
    bool cluster_wide;
} Permission;

static const Permission TO_INSTALL[] = {
    {"create", "apiextensions.k8s.io", "customresourcedefinitions", .cluster_wide = true},
    {"create", "rbac.authorization.k8s.io", "clusterroles", .cluster_wide = true},
    {"create", "rbac.authorization.k8s.io", "clusterrolebindings", .cluster_wide = true},
    {"create", "apps", "daemonsets"},
    {"create", "apps", "deployments"},
    {"create", "apps", "statefulsets"},
    {"create", "", "services"},
    {"create", "", "serviceaccounts"},
    {"create", "", "secrets"},
};
static const Permission TO_PROXY = {"get", "", "services", "proxy", "kiln-collector:7070"};
static const Permission TO_FORWARD = {"create", "", "pods", "portforward"};

static bool is_allowed(KubeClient *kube, const Permission *permission, const char *namespace)
{
    g_autoptr(json_t) review =
        json_pack("{s:s, s:s, s:{s:{s:s, s:s, s:s, s:s*, s:s*, s:s*}}}", "apiVersion",
                  "authorization.k8s.io/v1", "kind", "SelfSubjectAccessReview", "spec",
                  "resourceAttributes", "verb", permission->verb, "group", permission->group,
                  "resource", permission->resource, "subresource", permission->subresource, "name",
                  permission->name, "namespace", permission->cluster_wide ? NULL : namespace);
    g_autoptr(json_t) answer =
        kube_create(kube, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review, NULL);
    return json_is_true(json_at(answer, "status.allowed"));
}

static void check_may_install(Checklist *list, KubeClient *kube, const char *namespace)
{
    g_autoptr(GString) missing = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(TO_INSTALL); i++)
        if (!is_allowed(kube, &TO_INSTALL[i], namespace))
            g_string_append_printf(missing, "%s%s", missing->len ? ", " : "",
                                   TO_INSTALL[i].resource);
    if (!missing->len) {
        checklist_add(list, VERDICT_OK, "permissions", "you may install Kiln");
        return;
    }
    checklist_add(list, VERDICT_FAIL, "permissions", "you may not create %s", missing->str);
    checklist_fix(list, "have a cluster administrator install Kiln");
}

void preflight_permissions(Checklist *list, KubeClient *kube, const char *namespace, bool installed)
{
    if (!installed)
        check_may_install(list, kube, namespace);
    bool may_proxy = is_allowed(kube, &TO_PROXY, namespace);
    if (may_proxy || is_allowed(kube, &TO_FORWARD, namespace)) {
        checklist_add(list, VERDICT_OK, "permissions", "you may reach the collector by %s",
                      may_proxy ? "the API server's proxy" : "port-forward");
        return;
    }
    checklist_add(list, VERDICT_FAIL, "permissions", "you may not reach the collector");
    checklist_fix(list, "ask for \"get\" and \"create\" on services/proxy in namespace %s",
                  namespace);
}
