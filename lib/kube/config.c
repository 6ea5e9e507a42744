#include "lib/kube/config_private.h"

#include "lib/base/yaml.h"

#define ACCOUNT_DIRECTORY "/var/run/secrets/kubernetes.io/serviceaccount"

const char *kubeconfig_string(const json_t *entry, const char *path)
{
    const char *value = json_string_at(entry, path);
    return value && *value ? value : NULL;
}

static void resolve_path(json_t *entry, const char *key, const char *directory)
{
    const char *path = kubeconfig_string(entry, key);
    if (!path)
        return;
    g_autofree char *absolute = g_canonicalize_filename(path, directory);
    json_object_set_new(entry, key, json_string_nocheck(absolute));
}

/* Paths count from the file that holds them. */
static void resolve_paths(json_t *entry, const char *directory)
{
    const char *const keys[] = {"certificate-authority", "client-certificate", "client-key",
                                "tokenFile"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        resolve_path(entry, keys[i], directory);
    const char *command = kubeconfig_string(entry, "exec.command");
    if (command && strchr(command, '/'))
        resolve_path(json_at(entry, "exec"), "command", directory);
}

/* `merged` is {cluster: {NAME: ...}, user: {...}, context: {...}, current-context}. */
static bool merge_file(json_t *merged, const char *path, GError **error)
{
    g_autofree char *text = NULL;
    size_t size = 0;
    g_autoptr(GError) cause = NULL;
    if (!g_file_get_contents(path, &text, &size, &cause))
        return fail_with(error, KILN_ERROR_USAGE, "cannot read the kubeconfig: %s", cause->message);
    g_autoptr(json_t) file = yaml_to_json(text, size, &cause);
    if (!json_is_object(file) && !json_is_null(file))
        return fail_with(error, KILN_ERROR_INVALID, "%s is not a kubeconfig: %s", path,
                         cause ? cause->message : "expected clusters, users and contexts");

    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *directory = g_path_get_dirname(absolute);
    const char *const kinds[] = {"cluster", "user", "context"};
    for (size_t k = 0; k < G_N_ELEMENTS(kinds); k++) {
        g_autofree char *plural = g_strconcat(kinds[k], "s", NULL);
        json_t *known = json_at(merged, kinds[k]);
        size_t i;
        json_t *named;
        json_array_foreach (json_at(file, plural), i, named) {
            const char *name = json_string_at(named, "name");
            if (!name || json_object_get(known, name))
                continue;
            resolve_paths(json_at(named, kinds[k]), directory);
            json_object_set(known, name, json_at(named, kinds[k]) ?: json_null());
        }
    }
    if (!kubeconfig_string(merged, "current-context"))
        json_object_set(merged, "current-context", json_at(file, "current-context"));
    return true;
}

static char **default_files(void)
{
    const char *list = g_getenv("KUBECONFIG");
    g_autofree char *home = g_build_filename(g_get_home_dir(), ".kube", "config", NULL);
    return list && *list ? g_strsplit(list, G_SEARCHPATH_SEPARATOR_S, -1)
                         : g_strsplit(home, "\n", 1);
}

static json_t *merge_files(const char *path, GError **error)
{
    g_autoptr(json_t) merged = json_pack("{s{}s{}s{}}", "cluster", "user", "context");
    if (path)
        return merge_file(merged, path, error) ? g_steal_pointer(&merged) : NULL;
    g_auto(GStrv) files = default_files();
    for (char **file = files; *file; file++)
        if (g_file_test(*file, G_FILE_TEST_EXISTS) && !merge_file(merged, *file, error))
            return NULL;
    return g_steal_pointer(&merged);
}

static bool use_context(KubeConfig *config, const json_t *merged, const char *name, GError **error)
{
    const json_t *context = json_object_get(json_at(merged, "context"), name);
    if (!context)
        return fail_with(error, KILN_ERROR_USAGE,
                         "the kubeconfig has no context \"%s\"; see kubectl config get-contexts",
                         name);
    const char *cluster = json_string_at(context, "cluster") ?: "";
    const char *user = kubeconfig_string(context, "user");
    config->namespace = g_strdup(kubeconfig_string(context, "namespace") ?: "default");
    config->cluster = json_incref(json_object_get(json_at(merged, "cluster"), cluster));
    config->user = json_incref(json_object_get(json_at(merged, "user"), user));

    const char *server = kubeconfig_string(config->cluster, "server");
    if (!server)
        return fail_with(error, KILN_ERROR_INVALID,
                         "the kubeconfig has no server for the cluster \"%s\" of context \"%s\"",
                         cluster, name);
    if (user && !config->user)
        return fail_with(error, KILN_ERROR_INVALID,
                         "the kubeconfig lacks the user \"%s\" of context \"%s\"", user, name);
    config->server = g_strconcat(strstr(server, "://") ? "" : "https://", server, NULL);
    for (size_t end = strlen(config->server); config->server[end - 1] == '/'; end--)
        config->server[end - 1] = '\0';
    /* Like kubectl, never send credentials across a network in the clear. */
    if (g_ascii_strncasecmp(config->server, "https:", 6) != 0 && !url_is_loopback(config->server))
        g_clear_pointer(&config->user, json_decref);
    return true;
}

static bool use_service_account(KubeConfig *config, const char *host, GError **error)
{
    if (!g_file_test(ACCOUNT_DIRECTORY "/token", G_FILE_TEST_EXISTS))
        return fail_with(error, KILN_ERROR_NOT_FOUND,
                         "no kubeconfig, and this pod has no service account token; set "
                         "automountServiceAccountToken: true or pass --kubeconfig");
    const char *port = g_getenv("KUBERNETES_SERVICE_PORT") ?: "443";
    config->server = g_uri_join(G_URI_FLAGS_NONE, "https", NULL, host,
                                (int)g_ascii_strtoull(port, NULL, 10), "", NULL, NULL);
    config->cluster = json_pack("{ss}", "certificate-authority", ACCOUNT_DIRECTORY "/ca.crt");
    config->user = json_pack("{ss}", "tokenFile", ACCOUNT_DIRECTORY "/token");
    if (g_file_get_contents(ACCOUNT_DIRECTORY "/namespace", &config->namespace, NULL, NULL))
        g_strstrip(config->namespace);
    else
        config->namespace = g_strdup("default");
    return true;
}

static bool choose(KubeConfig *config, const json_t *merged, const char *context, GError **error)
{
    const char *name = context && *context ? context : kubeconfig_string(merged, "current-context");
    if (name)
        return use_context(config, merged, name, error);
    if (json_object_size(json_at(merged, "context")) > 0)
        return fail_with(error, KILN_ERROR_USAGE,
                         "the kubeconfig has no current context; pass --context or run "
                         "kubectl config use-context NAME");
    const char *host = g_getenv("KUBERNETES_SERVICE_HOST");
    if (host && *host)
        return use_service_account(config, host, error);
    return fail_with(error, KILN_ERROR_NOT_FOUND,
                     "no Kubernetes cluster is configured; set KUBECONFIG or pass --kubeconfig");
}

KubeConfig *kube_config_load(const char *path, const char *context, GError **error)
{
    g_autoptr(json_t) merged = merge_files(path && *path ? path : NULL, error);
    if (!merged)
        return NULL;
    g_autoptr(KubeConfig) config = g_new0(KubeConfig, 1);
    g_mutex_init(&config->lock);
    return choose(config, merged, context, error) ? g_steal_pointer(&config) : NULL;
}

void kube_config_free(KubeConfig *config)
{
    if (!config)
        return;
    g_free(config->server);
    g_free(config->namespace);
    json_decref(config->cluster);
    json_decref(config->user);
    json_decref(config->exec_status);
    g_mutex_clear(&config->lock);
    g_free(config);
}

const char *kube_config_server(const KubeConfig *config)
{
    return config->server;
}

const char *kube_config_namespace(const KubeConfig *config)
{
    return config->namespace;
}

const char *kube_config_proxy(const KubeConfig *config)
{
    return kubeconfig_string(config->cluster, "proxy-url");
}
