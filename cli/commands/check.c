#include "cli/commands/commands.h"
#include "cli/diagnose/preflight.h"
#include "cli/frame/output.h"
#include "cli/remote/pods.h"
#include "cli/remote/remote.h"

#define CLUSTER_TIMEOUT_MS 8000

static bool check_cluster(Checklist *list, KubeClient *kube, GError **error)
{
    KubeRequest request = {.path = "/version", .timeout_ms = CLUSTER_TIMEOUT_MS};
    g_autoptr(json_t) version = kube_request(kube, &request, error);
    return version && checklist_add(list, VERDICT_OK, "cluster", "Kubernetes %s at %s",
                                    json_string_at(version, "gitVersion"),
                                    kube_config_server(kube_client_config(kube)));
}

/* Returns false only if the component is known to be down. */
static bool check_component(Checklist *list, KubeClient *kube, const char *namespace,
                            const char *component)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) pods = pods_of_component(kube, namespace, component, NULL, &cause);
    if (!pods)
        return checklist_add(list, VERDICT_WARN, component, "not checked: %s", cause->message);
    if (!json_array_size(pods)) {
        checklist_add(list, VERDICT_FAIL, component, "it has no pod");
        return checklist_fix(list, "see why: kubectl -n %s describe ds,deploy,sts", namespace);
    }

    g_autofree char *first_trouble = NULL;
    const char *first_name = NULL;
    size_t index, ready = 0;
    const json_t *pod;
    json_array_foreach (pods, index, pod) {
        g_autofree char *trouble = pod_trouble(pod);
        ready += !trouble;
        if (trouble && !first_trouble) {
            first_trouble = g_steal_pointer(&trouble);
            first_name = json_string_at(pod, "metadata.name");
        }
    }
    if (!first_trouble)
        return checklist_add(list, VERDICT_OK, component, "%zu of %zu ready", ready, ready);
    checklist_add(list, VERDICT_FAIL, component, "%zu of %zu ready; %s: %s", ready,
                  json_array_size(pods), first_name, first_trouble);
    return checklist_fix(list, "see why: kubectl -n %s describe pod %s", namespace, first_name);
}

static void check_connection(Checklist *list, Remote *remote)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) status = remote_request_json(remote, "/api/v1/status", NULL, &cause);
    if (status)
        checklist_add(list, VERDICT_OK, "connection", "the collector answers by %s",
                      route_name(remote_route(remote, NULL)));
    else
        checklist_add(list, VERDICT_FAIL, "connection", "%s", cause->message);
}

/* Someone who may not look at the Service can still see whether Kiln's API group is there. */
static bool is_installed(KubeClient *kube, const char *namespace)
{
    g_autofree char *path = kube_path("v1", namespace, "services", COLLECTOR_SERVICE);
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) found = kube_get(kube, path, &cause);
    if (g_error_matches(cause, KILN_ERROR, KILN_ERROR_DENIED))
        found = kube_get(kube, "/apis/" KILN_API_VERSION, NULL);
    return found != NULL;
}

static int run(const Args *args, GError **error)
{
    g_autoptr(Checklist) list = checklist_new();
    g_autoptr(Remote) remote = remote_new(args, NULL);
    KubeClient *kube = remote_kube(remote, error);
    if (!kube || !check_cluster(list, kube, error))
        return STATUS_FAILED;

    const char *namespace = args_text(args, "kiln-namespace");
    bool installed = is_installed(kube, namespace);
    preflight_kernels(list, kube);
    preflight_admission(list, kube, namespace);
    preflight_cilium(list, kube, namespace);
    preflight_storage(list, kube, namespace);
    preflight_permissions(list, kube, namespace, installed);

    if (installed) {
        check_component(list, kube, namespace, "controller");
        check_component(list, kube, namespace, "agent");
        if (check_component(list, kube, namespace, "collector"))
            check_connection(list, remote);
    } else {
        checklist_add(list, VERDICT_OK, "kiln", "not installed in namespace %s yet", namespace);
    }
    return checklist_print(list, args);
}

const Command check_command = {
    .name = "check",
    .summary = "Check that the cluster can run Kiln, and that Kiln is running",
    .description = "It looks at the nodes' kernels, Pod Security admission, storage and your\n"
                   "permissions, and then at Kiln's pods. It works before the installation and\n"
                   "with the collector down, changes nothing, and exits with 1 if a check fails.",
    .examples = "# Before installing, or when something is wrong\n"
                "$ check\n"
                "# For another namespace than kiln\n"
                "$ check --kiln-namespace observability\n",
    .groups = {&output_flags, &cluster_flags, &collector_flags},
    .run = run,
};
