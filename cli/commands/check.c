#include "cli/commands/commands.h"
#include "cli/diagnose/agent_template.h"
#include "cli/diagnose/nodes.h"
#include "cli/diagnose/preflight.h"
#include "cli/frame/output.h"
#include "cli/remote/pods.h"
#include "cli/remote/remote.h"
#include "lib/base/file.h"

#define CLUSTER_TIMEOUT_MS 8000
#define MAX_MANIFESTS_BYTES ((size_t)16 << 20)

static bool check_cluster(Checklist *list, KubeClient *kube, unsigned *minor, GError **error)
{
    KubeRequest request = {.path = "/version", .timeout_ms = CLUSTER_TIMEOUT_MS};
    g_autoptr(json_t) version = kube_request(kube, &request, error);
    *minor = g_ascii_strtoull(json_string_at(version, "minor") ?: "", NULL, 10);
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

static json_t *read_template(const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = file_read_limited(path, MAX_MANIFESTS_BYTES, error);
    if (!bytes)
        return NULL;
    size_t size = 0;
    const char *data = g_bytes_get_data(bytes, &size);
    g_autofree char *text = g_strndup(data ?: "", size);
    json_t *template = agent_template_from_manifests(text, error);
    if (!template)
        g_prefix_error(error, "%s: ", path);
    return template;
}

static int run(const Args *args, GError **error)
{
    const char *manifests = args_text(args, "manifests");
    g_autoptr(json_t) template = manifests ? read_template(manifests, error) : NULL;
    if (manifests && !template)
        return STATUS_FAILED;

    unsigned minor = 0;
    g_autoptr(Checklist) list = checklist_new();
    g_autoptr(Remote) remote = remote_new(args, NULL);
    KubeClient *kube = remote_kube(remote, error);
    if (!kube || !check_cluster(list, kube, &minor, error))
        return STATUS_FAILED;

    const char *namespace = args_text(args, "kiln-namespace");
    bool installed = is_installed(kube, namespace);
    NodesQuestion nodes = {
        .namespace = namespace,
        .installed = installed,
        .minor_version = minor,
        .template = template,
        .image = args_text(args, "image"),
        .timeout = args_duration(args, "timeout"),
    };
    nodes_check(list, kube, &nodes);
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

static const FlagGroup probe_flags = {
    "Flags",
    (const Flag[]){
        {"image", 0, FLAG_TEXT, "IMAGE", NULL, "Kiln's image, if not the installed or the chart's"},
        {"manifests", 0, FLAG_PATH, "FILE", NULL,
         "Try the agent in this output of helm template; - is standard input"},
        {"timeout", 0, FLAG_DURATION, "DURATION", "5m", "How long to wait for the probes"},
        {0},
    },
};

const Command check_command = {
    .name = "check",
    .summary = "Check that the cluster can run Kiln, and that Kiln is running",
    .description = "It runs the agent's probe in a pod on one node of each kind, and then removes\n"
                   "the pods. It also looks at Pod Security admission, storage, your permissions\n"
                   "and Kiln's pods. It works before the installation and with the collector\n"
                   "down, and exits with 1 if a check fails.",
    .examples = "# When something is wrong\n"
                "$ check\n"
                "# Before installing\n"
                "$ check --image registry.example.com/team/kiln:0.1.0\n"
                "# For another namespace than kiln\n"
                "$ check --kiln-namespace observability\n",
    .groups = {&probe_flags, &output_flags, &cluster_flags, &collector_flags},
    .run = run,
};
