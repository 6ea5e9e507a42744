/* The collector's settings, from its flags and from the file that --config names. */
#pragma once

#include "collector/signin/options.h"
#include "collector/store/clickhouse/clickhouse.h"

typedef struct {
    char *listen;
    bool loopback; /* whether only this machine can reach `listen` */
    char *data_dir;
    ClickHouseOptions clickhouse; /* with no URL, the store is embedded */
    bool migrate;                 /* from the one to the other, instead of serving */
    bool restore;                 /* a backup into data_dir, instead of serving */
    int64_t retention;
    uint64_t retention_size;

    char *token_file;
    gboolean kube_auth;
    char *kubeconfig, *static_tokens;
    OidcOptions oidc;
    gboolean scrape, watch_pods;
    gboolean no_auth;
    char **allowed_origins;
    char *tls_cert_file, *tls_key_file;

    /* How the collectors that share a ClickHouse reach each other; all may be NULL. */
    struct {
        char *address, *group, *token_file, *ca_file, *server_name;
        gboolean balance;
    } peer;

    int max_connections;
    int workers;
    int max_queued;
    int max_series;
    gint64 max_query_cost;
    uint64_t max_live_memory;
    uint64_t memory_limit; /* 0 for none */
    int64_t ping_interval;

    gboolean verbose;
    gboolean version; /* if set, nothing else is checked */
} CollectorOptions;

/* Flags win over the file. --help prints and exits. */
CollectorOptions *collector_options_parse(char **arguments, GError **error);
void collector_options_free(CollectorOptions *options);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CollectorOptions, collector_options_free)
