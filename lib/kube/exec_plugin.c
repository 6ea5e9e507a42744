/* Credential plugins, such as `aws eks get-token` and gke-gcloud-auth-plugin. */
#include "lib/kube/config_private.h"

#include <unistd.h>

#define EXEC_EXTENSION "client.authentication.k8s.io/exec"

static json_t *describe_cluster(const json_t *cluster, const char *ca_pem)
{
    json_t *info = json_object();
    const char *const keys[] = {"server", "tls-server-name", "insecure-skip-tls-verify",
                                "proxy-url"};
    for (size_t k = 0; k < G_N_ELEMENTS(keys); k++)
        json_object_set(info, keys[k], json_at(cluster, keys[k]));
    if (ca_pem) {
        g_autofree char *data = g_base64_encode((const guchar *)ca_pem, strlen(ca_pem));
        json_object_set_new(info, "certificate-authority-data", json_string(data));
    }
    const json_t *extension = json_find(json_at(cluster, "extensions"), "name", EXEC_EXTENSION);
    json_object_set(info, "config", json_at(extension, "extension"));
    return info;
}

static char **make_environment(const json_t *exec, const json_t *info)
{
    char **environment = g_get_environ();
    size_t i;
    json_t *variable;
    json_array_foreach (json_at(exec, "env"), i, variable) {
        const char *name = kubeconfig_string(variable, "name");
        if (name && !strchr(name, '='))
            environment =
                g_environ_setenv(environment, name, json_string_at(variable, "value") ?: "", true);
    }
    g_autofree char *text = json_to_text(info);
    return g_environ_setenv(environment, "KUBERNETES_EXEC_INFO", text, true);
}

static bool spawn(const json_t *exec, const json_t *info, char **output, GError **error)
{
    const char *command = json_string_at(exec, "command") ?: "";
    g_autoptr(GPtrArray) arguments = g_ptr_array_new();
    g_ptr_array_add(arguments, (char *)command);
    size_t i;
    json_t *argument;
    json_array_foreach (json_at(exec, "args"), i, argument)
        g_ptr_array_add(arguments, (char *)(json_string_value(argument) ?: ""));
    g_ptr_array_add(arguments, NULL);

    g_auto(GStrv) environment = make_environment(exec, info);
    bool interactive = json_is_true(json_at(info, "spec.interactive"));
    GSpawnFlags flags = G_SPAWN_SEARCH_PATH | (interactive ? G_SPAWN_CHILD_INHERITS_STDIN : 0);
    g_autoptr(GError) cause = NULL;
    int status = 0;
    if (!g_spawn_sync(NULL, (char **)arguments->pdata, environment, flags, NULL, NULL, output, NULL,
                      &status, &cause))
        return fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                         "cannot run the credential plugin: %s; %s", cause->message,
                         kubeconfig_string(exec, "installHint")
                             ?: "install it, or correct the kubeconfig");
    if (!g_spawn_check_wait_status(status, &cause))
        return fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                         "the credential plugin %s failed (%s); log in to the cluster again",
                         command, cause->message);
    return true;
}

json_t *kube_exec_plugin_run(const json_t *exec, const json_t *cluster, const char *ca_pem,
                             GError **error)
{
    bool interactive =
        g_strcmp0(json_string_at(exec, "interactiveMode"), "Never") != 0 && isatty(STDIN_FILENO);
    json_t *described = json_is_true(json_at(exec, "provideClusterInfo"))
                            ? describe_cluster(cluster, ca_pem)
                            : NULL;
    g_autoptr(json_t) info =
        json_pack("{ss ss s{sb so*}}", "kind", "ExecCredential", "apiVersion",
                  json_string_at(exec, "apiVersion") ?: "client.authentication.k8s.io/v1", "spec",
                  "interactive", interactive, "cluster", described);
    g_autofree char *output = NULL;
    if (!spawn(exec, info, &output, error))
        return NULL;

    g_autoptr(json_t) answer = json_loads(output, 0, NULL);
    if (!kubeconfig_string(answer, "status.token") &&
        !kubeconfig_string(answer, "status.clientCertificateData")) {
        fail_with(error, KILN_ERROR_UNAUTHENTICATED,
                  "the credential plugin %s printed no ExecCredential with a token or certificate",
                  json_string_at(exec, "command"));
        return NULL;
    }
    return json_incref(json_at(answer, "status"));
}
