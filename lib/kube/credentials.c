#include "lib/kube/config_private.h"

#include "lib/base/time.h"

#define EXPIRY_MARGIN (10 * NS_PER_SECOND)

static bool read_file(const char *path, const char *key, char **text, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (!g_file_get_contents(path, text, NULL, &cause))
        return fail_with(error, KILN_ERROR_FAILED, "cannot read the cluster's %s: %s", key,
                         cause->message);
    return true;
}

/* Takes KEY-data, which is base64, else the file KEY. */
static bool read_pem(const json_t *entry, const char *key, const char **pem, GError **error)
{
    g_autofree char *data_key = g_strconcat(key, "-data", NULL);
    const char *data = kubeconfig_string(entry, data_key);
    if (data) {
        size_t size = 0;
        g_autofree char *bytes = (char *)g_base64_decode(data, &size);
        *pem = g_strndup(bytes, size);
        if (!strstr(*pem, "-----BEGIN"))
            return fail_with(error, KILN_ERROR_INVALID,
                             "the kubeconfig's %s is not PEM text in base64", data_key);
        return true;
    }
    const char *path = kubeconfig_string(entry, key);
    return !path || read_file(path, key, (char **)pem, error);
}

static bool refresh_exec(KubeConfig *config, const char *ca_pem, GError **error)
{
    if (config->exec_status && time_now() < config->exec_expiry - EXPIRY_MARGIN)
        return true;
    json_decref(config->exec_status);
    config->exec_status =
        kube_exec_plugin_run(json_at(config->user, "exec"), config->cluster, ca_pem, error);
    const char *expiry = kubeconfig_string(config->exec_status, "expirationTimestamp");
    if (!expiry || !time_parse(expiry, 0, &config->exec_expiry, NULL))
        config->exec_expiry = INT64_MAX;
    return config->exec_status;
}

static bool use_exec(KubeConfig *config, HttpTls *tls, char **token, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&config->lock);
    if (!refresh_exec(config, tls->ca_pem, error))
        return false;
    *token = g_strdup(kubeconfig_string(config->exec_status, "token"));
    if (!tls->cert_pem && !tls->key_pem) {
        tls->cert_pem = g_strdup(kubeconfig_string(config->exec_status, "clientCertificateData"));
        tls->key_pem = g_strdup(kubeconfig_string(config->exec_status, "clientKeyData"));
    }
    return true;
}

static bool find_token(KubeConfig *config, HttpTls *tls, char **token, GError **error)
{
    const json_t *user = config->user;
    const char *file = kubeconfig_string(user, "tokenFile");
    if (file)
        return read_file(file, "token file", token, error);
    *token = g_strdup(kubeconfig_string(user, "token")
                          ?: kubeconfig_string(user, "auth-provider.config.id-token"));
    if (*token)
        return true;
    if (json_is_object(json_at(user, "exec")))
        return use_exec(config, tls, token, error);
    const char *provider = kubeconfig_string(user, "auth-provider.name");
    if (provider)
        return fail_with(error, KILN_ERROR_USAGE,
                         "the kubeconfig's auth-provider \"%s\" is not supported; use the "
                         "provider's exec plugin",
                         provider);
    return true;
}

static void add_header(GPtrArray *headers, const char *prefix, const char *value)
{
    if (value)
        g_ptr_array_add(headers, g_strconcat(prefix, value, NULL));
}

static char **make_headers(const json_t *user, const char *token)
{
    GPtrArray *headers = g_ptr_array_new();
    add_header(headers, "Authorization: Bearer ", token);
    const char *name = kubeconfig_string(user, "username");
    if (name && !token) {
        g_autofree char *pair = g_strconcat(name, ":", json_string_at(user, "password"), NULL);
        g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
        add_header(headers, "Authorization: Basic ", encoded);
    }
    add_header(headers, "Impersonate-User: ", kubeconfig_string(user, "as"));
    add_header(headers, "Impersonate-Uid: ", kubeconfig_string(user, "as-uid"));
    size_t i;
    json_t *group;
    json_array_foreach (json_at(user, "as-groups"), i, group)
        add_header(headers, "Impersonate-Group: ", json_string_value(group));
    g_ptr_array_add(headers, NULL);
    return (char **)g_ptr_array_free(headers, false);
}

KubeCredentials *kube_config_credentials(KubeConfig *config, GError **error)
{
    g_autoptr(KubeCredentials) credentials = g_new0(KubeCredentials, 1);
    HttpTls *tls = &credentials->tls;
    tls->server_name = g_strdup(kubeconfig_string(config->cluster, "tls-server-name"));
    tls->insecure = json_is_true(json_at(config->cluster, "insecure-skip-tls-verify"));
    g_autofree char *token = NULL;
    if (!read_pem(config->cluster, "certificate-authority", &tls->ca_pem, error) ||
        !read_pem(config->user, "client-certificate", &tls->cert_pem, error) ||
        !read_pem(config->user, "client-key", &tls->key_pem, error) ||
        !find_token(config, tls, &token, error))
        return NULL;
    const char *bare = token && g_str_has_prefix(token, "\xef\xbb\xbf") ? token + 3 : token;
    credentials->headers = make_headers(config->user, bare ? g_strstrip((char *)bare) : NULL);
    return g_steal_pointer(&credentials);
}

void kube_credentials_free(KubeCredentials *credentials)
{
    if (!credentials)
        return;
    g_free((char *)credentials->tls.ca_pem);
    g_free((char *)credentials->tls.cert_pem);
    g_free((char *)credentials->tls.key_pem);
    g_free((char *)credentials->tls.server_name);
    g_strfreev(credentials->headers);
    g_free(credentials);
}

bool kube_config_forget_credentials(KubeConfig *config)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&config->lock);
    g_autoptr(json_t) forgotten = g_steal_pointer(&config->exec_status);
    return forgotten;
}
