/* Where the API server is and how to authenticate to it: from kubeconfig files, as kubectl reads
 * them, or from a pod's service account. A config may be shared between threads. */
#pragma once

#include "lib/net/http_client.h"

typedef struct KubeConfig KubeConfig;

/* Reads the file `path`, else the files in $KUBECONFIG (the first to define a name wins), else
 * ~/.kube/config, else the pod's service account. A NULL `context` is the current one.
 * NOT_FOUND means that there is no configuration at all. */
KubeConfig *kube_config_load(const char *path, const char *context, GError **error);
void kube_config_free(KubeConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KubeConfig, kube_config_free)

/* Such as "https://10.0.0.1:6443". It may have a path, and never ends in a slash. */
const char *kube_config_server(const KubeConfig *config);

/* The context's or the pod's namespace, else "default". */
const char *kube_config_namespace(const KubeConfig *config);

/* The cluster's proxy-url, or NULL. */
const char *kube_config_proxy(const KubeConfig *config);

/* All that one connection needs, as of now. */
typedef struct {
    HttpTls tls;    /* always as text: the *_file members are NULL */
    char **headers; /* Authorization and Impersonate-*, as "Name: value"; ended by NULL */
} KubeCredentials;

/* Reads token and certificate files afresh, so that rotation is seen. Runs the exec plugin, if
 * there is one, when its last answer has expired. */
KubeCredentials *kube_config_credentials(KubeConfig *config, GError **error);
void kube_credentials_free(KubeCredentials *credentials);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KubeCredentials, kube_credentials_free)

/* Forgets the exec plugin's answer, after a 401. False if there was none to forget. */
bool kube_config_forget_credentials(KubeConfig *config);
