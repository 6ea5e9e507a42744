/* Shared by config.c, which finds the settings, and credentials.c, which uses them. */
#pragma once

#include <stdint.h>

#include "lib/base/json.h"
#include "lib/kube/config.h"

struct KubeConfig {
    char *server;
    char *namespace;
    json_t *cluster; /* kubeconfig entries, with absolute paths; a pod gets made-up ones */
    json_t *user;

    GMutex lock;         /* for what follows */
    json_t *exec_status; /* the exec plugin's last answer */
    int64_t exec_expiry;
};

/* The string at a dotted path; NULL if it is empty too, as kubectl has it. */
const char *kubeconfig_string(const json_t *entry, const char *path);

/* Runs a user's `exec` plugin, and returns the status of its ExecCredential. */
json_t *kube_exec_plugin_run(const json_t *exec, const json_t *cluster, const char *ca_pem,
                             GError **error);
