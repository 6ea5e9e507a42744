#include "controller/hooks.h"

#include "controller/marks.h"
#include "lib/base/backoff.h"
#include "lib/base/file.h"
#include "lib/base/yaml.h"
#include "lib/kube/target.h"

#define MAX_CRD_BYTES ((size_t)1 << 20)
#define CONTROLLER_WAIT_SECONDS 120
#define MAX_ATTEMPTS 5

bool hook_apply_crd(KubeClient *client, const char *file, GError **error)
{
    g_autoptr(GBytes) bytes = file_read_limited(file, MAX_CRD_BYTES, error);
    if (!bytes)
        return false;
    size_t size = 0;
    const char *text = g_bytes_get_data(bytes, &size) ?: "";
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) crd = yaml_to_json(text, size, &cause);
    const char *name = json_string_at(crd, "metadata.name");
    if (!name || g_strcmp0(json_string_at(crd, "kind"), "CustomResourceDefinition") != 0)
        return fail_with(error, KILN_ERROR_INVALID, "%s: %s", file,
                         cause ? cause->message : "not a CustomResourceDefinition");

    g_autofree char *path =
        kube_path("apiextensions.k8s.io/v1", NULL, "customresourcedefinitions", name);
    g_autofree char *url = g_strconcat(path, "?fieldManager=kiln-controller&force=true", NULL);
    HttpClientRequest request = {
        .method = "PATCH",
        .url = url,
        .headers = (const char *const[]){"Content-Type: " KUBE_APPLY_PATCH, NULL},
        .body = text,
        .body_size = size,
    };
    g_autoptr(HttpResponse) response = kube_send(client, &request, error);
    if (!response || !kube_check_response(response, error))
        return false;
    g_message("applied %s", name);
    return true;
}

static bool wait_for_controllers(KubeClient *client, const char *namespace, GError **error)
{
    g_autofree char *path = kube_path("v1", namespace, "pods", NULL);
    KubeQuery query = {path, "app.kubernetes.io/name=kiln,app.kubernetes.io/component=controller",
                       "status.phase!=Succeeded,status.phase!=Failed", .metadata_only = true};
    for (unsigned waited = 0; waited < CONTROLLER_WAIT_SECONDS; waited++) {
        g_autoptr(json_t) pods = kube_list(client, &query, error);
        if (!json_array_size(pods))
            return pods;
        if (waited == 0)
            g_message("waiting for the controller's pods in %s to go", namespace);
        g_usleep(G_USEC_PER_SEC);
    }
    return fail_with(error, KILN_ERROR_CONFLICT,
                     "a controller still runs in %s and would mark the pods again; delete it first",
                     namespace);
}

static void collect_marked(json_t *pod, void *paths)
{
    if (json_object_get(json_at(pod, "metadata.labels"), TARGET_LABEL) ||
        json_object_get(json_at(pod, "metadata.annotations"), TARGET_ANNOTATION))
        g_ptr_array_add(paths, kube_path("v1", json_string_at(pod, "metadata.namespace"), "pods",
                                         json_string_at(pod, "metadata.name")));
}

static bool unmark_pod(KubeClient *client, const char *path)
{
    g_autoptr(json_t) patch = marks_patch(&(Settings){0}, NULL, NULL);
    Backoff backoff = {.first_ms = 500, .max_ms = 5000};
    while (true) {
        g_autoptr(GError) error = NULL;
        g_autoptr(json_t) pod = kube_merge_patch(client, path, patch, &error);
        if (pod || error->code == KILN_ERROR_NOT_FOUND)
            return true;
        if (error->code != KILN_ERROR_UNAVAILABLE || backoff.failures + 1 == MAX_ATTEMPTS) {
            g_warning("cannot unmark %s: %s", path, error->message);
            return false;
        }
        g_usleep(1000UL * backoff_next_ms(&backoff));
    }
}

bool hook_unmark(KubeClient *client, const char *namespace, unsigned writes_per_second,
                 GError **error)
{
    if (!wait_for_controllers(client, namespace, error))
        return false;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    KubeQuery query = {"/api/v1/pods", .metadata_only = true};
    g_autofree char *version = kube_list_each(client, &query, NULL, collect_marked, paths, error);
    if (!version)
        return false;

    unsigned failed = 0;
    for (unsigned i = 0; i < paths->len; i++) {
        gint64 next = g_get_monotonic_time() + G_USEC_PER_SEC / writes_per_second;
        failed += !unmark_pod(client, paths->pdata[i]);
        gint64 wait = next - g_get_monotonic_time();
        g_usleep(MAX(wait, 0));
    }
    g_message("removed Kiln's marks from %u pods", paths->len - failed);
    return !failed ||
           fail_with(error, KILN_ERROR_FAILED, "%u pods keep their marks; see above", failed);
}
