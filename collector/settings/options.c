#include "collector/settings/options.h"

#include <glib/gstdio.h>

#include "collector/settings/config_file.h"
#include "lib/net/server/listener.h"

#define DEFAULT_LISTEN "127.0.0.1:7070"
#define DEFAULT_LIVE_MEMORY "512Mi"
#define DEFAULT_SESSION_LIFETIME "12h"
#define MAX_WORKERS 256
#define MIN_SIZE (UINT64_C(1) << 20)

/* A size limit this many times below what is stored has the wrong unit. */
#define UNIT_SLIP 100

/* Flags that are converted once they are read. */
typedef struct {
    char *config, *retention, *retention_size, *max_live_memory, *memory_limit, *ping_interval,
        *move_after, *session_lifetime;
} FlagTexts;

static void flag_texts_clear(FlagTexts *texts)
{
    g_free(texts->config);
    g_free(texts->retention);
    g_free(texts->retention_size);
    g_free(texts->max_live_memory);
    g_free(texts->memory_limit);
    g_free(texts->ping_interval);
    g_free(texts->move_after);
    g_free(texts->session_lifetime);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FlagTexts, flag_texts_clear)

/* G_OPTION_ARG_FILENAME takes any text as it is, whatever the locale. */
#define TEXT G_OPTION_ARG_FILENAME

static bool read_flags(char **arguments, CollectorOptions *options, FlagTexts *texts,
                       GError **error)
{
    const GOptionEntry entries[] = {
        {"listen", 0, 0, TEXT, &options->listen,
         "Where to serve; :7070 is every address, and port 0 logs a free one (" DEFAULT_LISTEN ")",
         "HOST:PORT"},
        {"data-dir", 0, 0, TEXT, &options->data_dir,
         "Where to keep profiles; this or --clickhouse is required", "DIR"},
        {"clickhouse", 0, 0, TEXT, &options->clickhouse.url,
         "Keep profiles in ClickHouse instead, such as http://clickhouse:8123", "URL"},
        {"clickhouse-database", 0, 0, TEXT, &options->clickhouse.database,
         "The database for Kiln's tables, made if it is missing (kiln)", "NAME"},
        {"clickhouse-user", 0, 0, TEXT, &options->clickhouse.user, "The user to be (default)",
         "NAME"},
        {"clickhouse-password-file", 0, 0, TEXT, &options->clickhouse.password_file,
         "Holds that user's password on one line; read for each request", "FILE"},
        {"clickhouse-ca-file", 0, 0, TEXT, &options->clickhouse.ca_file,
         "Trust these PEM certificates for ClickHouse, not the system's", "FILE"},
        {"clickhouse-cluster", 0, 0, TEXT, &options->clickhouse.cluster,
         "Shard and replicate the tables over this ClickHouse cluster", "NAME"},
        {"clickhouse-storage-policy", 0, 0, TEXT, &options->clickhouse.storage_policy,
         "Give the large tables this policy of ClickHouse's, such as one that ends in S3", "NAME"},
        {"clickhouse-move-after", 0, 0, TEXT, &texts->move_after,
         "Move each day to that policy's last volume this long after its end", "TIME"},
        {"config", 0, 0, TEXT, &texts->config,
         "A YAML file with these flags as its keys; a flag wins over its key", "FILE"},
        {"retention", 0, 0, TEXT, &texts->retention, "How long to keep profiles; at least 1h (14d)",
         "TIME"},
        {"retention-size", 0, 0, TEXT, &texts->retention_size,
         "Thin, and then delete, old profiles to stay within this, such as 8Gi", "SIZE"},
        {"token-file", 0, 0, TEXT, &options->token_file,
         "Accept only the tokens in this file, one a line", "FILE"},
        {"kube-auth", 0, 0, G_OPTION_ARG_NONE, &options->kube_auth,
         "Let Kubernetes RBAC decide who may read and write"},
        {"kubeconfig", 0, 0, TEXT, &options->kubeconfig,
         "The cluster for --kube-auth, --scrape and --watch-pods, if not the pod's", "FILE"},
        {"static-tokens", 0, 0, TEXT, &options->static_tokens,
         "With --kube-auth: the file NAME here holds the tokens of the user kiln:NAME", "DIR"},
        {"oidc-issuer", 0, 0, TEXT, &options->oidc.issuer,
         "With --kube-auth: people sign in to the UI with this OpenID Connect provider", "URL"},
        {"oidc-client-id", 0, 0, TEXT, &options->oidc.client_id, "Kiln's name at the provider",
         "ID"},
        {"oidc-client-secret-file", 0, 0, TEXT, &options->oidc.client_secret_file,
         "Holds that client's secret, if it has one; read for each request", "FILE"},
        {"oidc-ca-file", 0, 0, TEXT, &options->oidc.ca_file,
         "Trust these PEM certificates for the provider, not the system's", "FILE"},
        {"oidc-scopes", 0, 0, TEXT, &options->oidc.scopes,
         "What to ask for (email,profile,groups,offline_access, where the provider has them)",
         "LIST"},
        {"oidc-parameter", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->oidc.parameters,
         "Add this to the provider's sign-in address; may be repeated", "NAME=VALUE"},
        {"oidc-username-claim", 0, 0, TEXT, &options->oidc.username_claim,
         "The ID token's claim that names the user (sub)", "CLAIM"},
        {"oidc-username-prefix", 0, 0, TEXT, &options->oidc.username_prefix,
         "Goes before that name; - is none (ISSUER#, or none for email)", "TEXT"},
        {"oidc-groups-claim", 0, 0, TEXT, &options->oidc.groups_claim,
         "The claim that lists the user's groups", "CLAIM"},
        {"oidc-groups-prefix", 0, 0, TEXT, &options->oidc.groups_prefix,
         "Goes before each group's name", "TEXT"},
        {"oidc-required-claim", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->oidc.required_claims,
         "Let in only those with this claim; may be repeated", "NAME=VALUE"},
        {"oidc-trust-email", 0, 0, G_OPTION_ARG_NONE, &options->oidc.trust_email,
         "Take an address as verified if the provider does not say"},
        {"oidc-session-secret", 0, 0, TEXT, &options->oidc.session_secret,
         "The Secret in which collectors share the sessions' key (kiln/kiln-sessions)", "NS/NAME"},
        {"oidc-session-lifetime", 0, 0, TEXT, &texts->session_lifetime,
         "The longest time from one sign-in to the next (" DEFAULT_SESSION_LIFETIME ")", "TIME"},
        {"scrape", 0, 0, G_OPTION_ARG_NONE, &options->scrape,
         "Scrape /debug/pprof from the cluster's pods that ask for it"},
        {"watch-pods", 0, 0, G_OPTION_ARG_NONE, &options->watch_pods,
         "Give pushes the labels of the pods that they come from; --scrape does so too"},
        {"no-auth", 0, 0, G_OPTION_ARG_NONE, &options->no_auth,
         "Serve beyond loopback with no tokens"},
        {"allow-origin", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->allowed_origins,
         "Let pages from this origin, or *, call the API; may be repeated", "URL"},
        {"tls-cert-file", 0, 0, TEXT, &options->tls_cert_file,
         "Serve TLS 1.2 and later with this PEM chain; a renewal is taken up within 2 s", "FILE"},
        {"tls-key-file", 0, 0, TEXT, &options->tls_key_file, "The certificate's key", "FILE"},
        {"peer-address", 0, 0, TEXT, &options->peer.address,
         "With --clickhouse: where other collectors reach this one (--listen, or the host's name)",
         "HOST[:PORT]"},
        {"peer-balance", 0, 0, G_OPTION_ARG_NONE, &options->peer.balance,
         "Behind a load balancer: send agents away while this one has far more than others"},
        {"peer-group", 0, 0, TEXT, &options->peer.group,
         "Work only with the collectors of this group; give each cluster its own", "NAME"},
        {"peer-token-file", 0, 0, TEXT, &options->peer.token_file,
         "Has no effect: collectors prove themselves by secrets in ClickHouse", "FILE"},
        {"peer-ca-file", 0, 0, TEXT, &options->peer.ca_file,
         "The authority of other collectors' certificates, if not the system's", "FILE"},
        {"peer-server-name", 0, 0, TEXT, &options->peer.server_name,
         "The name in their certificates, if not their address", "NAME"},
        {"max-connections", 0, 0, G_OPTION_ARG_INT, &options->max_connections,
         "Open connections, agents and subscribers included (10000)", "N"},
        {"workers", 0, 0, G_OPTION_ARG_INT, &options->workers,
         "Queries answered at once, and pushes (8)", "N"},
        {"max-queued", 0, 0, G_OPTION_ARG_INT, &options->max_queued,
         "Requests that may wait for a worker (512)", "N"},
        {"max-query-cost", 0, 0, G_OPTION_ARG_INT64, &options->max_query_cost,
         "About how many stored samples one query may read (" G_STRINGIFY(STORE_MAX_COST) ")", "N"},
        {"max-series", 0, 0, G_OPTION_ARG_INT, &options->max_series,
         "A namespace's series, past which the label at fault is dropped (" G_STRINGIFY(
             DEFAULT_NAMESPACE_SERIES) ")",
         "N"},
        {"max-live-memory", 0, 0, TEXT, &texts->max_live_memory,
         "What all live windows may hold (" DEFAULT_LIVE_MEMORY ")", "SIZE"},
        {"memory-limit", 0, 0, TEXT, &texts->memory_limit,
         "Keep memory below this, such as 1Gi: work waits or is refused", "SIZE"},
        {"ping-interval", 0, 0, TEXT, &texts->ping_interval, "Between WebSocket pings (20s)",
         "TIME"},
        {"verbose", 'v', 0, G_OPTION_ARG_NONE, &options->verbose, "Log more"},
        {"version", 0, 0, G_OPTION_ARG_NONE, &options->version, "Print the version"},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new("[migrate | restore]");
    g_option_context_set_summary(
        context,
        "Stores the agents' profiles, and answers queries and live subscriptions.\n"
        "With migrate, copies the store in --data-dir to --clickhouse, and ends.\n"
        "With restore, unpacks the backup on standard input for the next start in --data-dir.");
    g_option_context_add_main_entries(context, entries, NULL);

    g_auto(GStrv) rest = g_strdupv(arguments);
    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse_strv(context, &rest, &cause))
        return fail_with(error, KILN_ERROR_USAGE, "%s; see --help", cause->message);
    options->migrate = g_strcmp0(rest[1], "migrate") == 0;
    options->restore = g_strcmp0(rest[1], "restore") == 0;
    const char *extra = rest[1 + options->migrate + options->restore];
    if (extra)
        return fail_with(error, KILN_ERROR_USAGE, "unexpected argument \"%s\"; see --help", extra);
    return !texts->config || config_file_apply(texts->config, entries, arguments, error);
}

/* A Kubernetes quantity: "500M", "1.5Gi" or plain bytes. Only an exact 0 may be under MIN_SIZE. */
static bool read_size(const char *flag, const char *text, uint64_t *size, GError **error)
{
    static const char PREFIXES[] = "KMGTP";
    char *unit;
    double bytes = g_ascii_strtod(text, &unit);
    const char *prefix = *unit ? strchr(PREFIXES, g_ascii_toupper(*unit)) : NULL;
    bool binary = prefix && unit[1] == 'i';
    for (const char *step = PREFIXES; prefix && step <= prefix; step++)
        bytes *= binary ? 1024 : 1000;
    const char *rest = unit + (prefix != NULL) + binary;
    if (!g_ascii_isdigit(*text) || bytes >= 0x1p63 || (*rest && !g_str_equal(rest, "B")))
        return fail_with(error, KILN_ERROR_USAGE, "--%s: expected a size such as 8Gi, not \"%s\"",
                         flag, text);
    *size = (uint64_t)bytes;
    return *size >= MIN_SIZE || bytes == 0 ||
           fail_with(error, KILN_ERROR_USAGE,
                     "--%s: \"%s\" is %" G_GUINT64_FORMAT " bytes, and the least is 1Mi; write "
                     "a size with its unit, such as 8Gi",
                     flag, text, *size);
}

static uint64_t folder_bytes(const char *path)
{
    uint64_t bytes = 0;
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        GStatBuf facts;
        bytes += g_stat(file, &facts) == 0 ? facts.st_size : 0;
    }
    return bytes;
}

static bool read_retention_size(CollectorOptions *options, const char *text, GError **error)
{
    if (!read_size("retention-size", text, &options->retention_size, error))
        return false;
    uint64_t stored = options->retention_size ? folder_bytes(options->data_dir) : 0;
    g_autofree char *size = g_format_size_full(stored, G_FORMAT_SIZE_IEC_UNITS);
    return options->retention_size >= stored / UNIT_SLIP ||
           fail_with(error, KILN_ERROR_USAGE,
                     "--retention-size: \"%s\" would delete over 99%% of the %s in %s; check its "
                     "unit, or lower it in steps",
                     text, size, options->data_dir);
}

static bool read_duration(const char *flag, const char *text, int64_t min, int64_t max,
                          int64_t *duration, GError **error)
{
    if (!text)
        return true;
    if (!duration_parse(text, duration, error)) {
        g_prefix_error(error, "--%s: ", flag);
        return false;
    }
    g_autofree char *shortest = duration_format(min), *longest = duration_format(max);
    return (*duration >= min && *duration <= max) ||
           fail_with(error, KILN_ERROR_USAGE, "--%s: expected %s to %s, not \"%s\"%s", flag,
                     shortest, longest, text,
                     *duration < min && g_str_has_suffix(text, "m") ? "; m is minutes" : "");
}

static bool check_count(const char *flag, int64_t count, int64_t max, GError **error)
{
    return (count > 0 && count <= max) ||
           fail_with(error, KILN_ERROR_USAGE, "--%s: expected 1 to %" G_GINT64_FORMAT, flag, max);
}

static bool check_origins(char **origins, GError **error)
{
    for (; origins && *origins; origins++) {
        if (g_str_has_suffix(*origins, "/"))
            (*origins)[strlen(*origins) - 1] = '\0';
        if (!g_regex_match_simple("^(\\*|[a-z-]+://[^/*\\s]+)$", *origins, G_REGEX_RAW, 0))
            return fail_with(error, KILN_ERROR_USAGE,
                             "--allow-origin: expected a scheme and a host, such as "
                             "https://dash.example.com, not \"%s\"",
                             *origins);
    }
    return true;
}

static bool check_access(CollectorOptions *options, GError **error)
{
    if (!listener_is_loopback(options->listen, &options->loopback, error))
        return false;
    int choices = !!options->token_file + !!options->kube_auth + !!options->no_auth;
    if (choices > 1)
        return fail_with(error, KILN_ERROR_USAGE,
                         "--kube-auth, --token-file and --no-auth exclude each other");
    if (options->static_tokens && !options->kube_auth)
        return fail_with(error, KILN_ERROR_USAGE,
                         "--static-tokens needs --kube-auth; with no cluster, use --token-file");
    if (!options->loopback && !choices)
        return fail_with(error, KILN_ERROR_USAGE,
                         "other machines can reach %s; add --kube-auth, --token-file FILE, or "
                         "--no-auth to let anyone read and write profiles",
                         options->listen);
    if (!options->tls_cert_file != !options->tls_key_file)
        return fail_with(error, KILN_ERROR_USAGE, "--tls-cert-file and --tls-key-file go together");
    return check_origins(options->allowed_origins, error);
}

static bool check_sign_in(CollectorOptions *options, const FlagTexts *texts, GError **error)
{
    OidcOptions *oidc = &options->oidc;
    if (oidc->issuer && !options->kube_auth)
        return fail_with(error, KILN_ERROR_USAGE,
                         "--oidc-issuer needs --kube-auth, as RBAC decides what a user may see");
    const char *usual = oidc->issuer ? DEFAULT_SESSION_LIFETIME : NULL;
    return read_duration("oidc-session-lifetime", texts->session_lifetime ?: usual, NS_PER_SECOND,
                         30 * NS_PER_DAY, &oidc->session_lifetime, error) &&
           oidc_options_settle(oidc, error);
}

static bool check_store(const CollectorOptions *options, const FlagTexts *texts, GError **error)
{
    const ClickHouseOptions *clickhouse = &options->clickhouse;
    bool has_folder = options->data_dir && *options->data_dir;
    const char *problem = NULL;
    if (options->migrate)
        problem = has_folder && clickhouse->url
                      ? NULL
                      : "migrate needs --data-dir to copy from, and --clickhouse to copy to";
    else if (options->restore)
        problem =
            has_folder && !clickhouse->url ? NULL : "restore needs --data-dir, and no --clickhouse";
    else if (!has_folder && !clickhouse->url)
        problem = "--data-dir is required: a folder to keep profiles in; or use --clickhouse URL";
    else if (has_folder && clickhouse->url)
        problem = "--data-dir and --clickhouse exclude each other; to copy the folder to "
                  "ClickHouse, run kiln-collector migrate";
    else if (clickhouse->url && texts->retention_size)
        problem = "--retention-size does not apply to --clickhouse; use --retention";
    else if (!clickhouse->url &&
             (clickhouse->database || clickhouse->user || clickhouse->cluster ||
              clickhouse->password_file || clickhouse->ca_file || clickhouse->storage_policy))
        problem = "the --clickhouse-* flags need --clickhouse URL";
    else if (texts->move_after && !clickhouse->storage_policy)
        problem = "--clickhouse-move-after needs --clickhouse-storage-policy";
    return !problem || fail_with(error, KILN_ERROR_USAGE, "%s", problem);
}

static bool check_peers(const CollectorOptions *options, GError **error)
{
    const char *address = options->peer.address;
    if (!options->clickhouse.url &&
        (address || options->peer.group || options->peer.token_file || options->peer.balance ||
         options->peer.ca_file || options->peer.server_name))
        return fail_with(
            error, KILN_ERROR_USAGE,
            "the --peer flags need --clickhouse: the embedded store has one collector");
    if (address && !g_hostname_is_ip_address(address) &&
        !g_regex_match_simple("^([\\w.-]+(:\\d{1,5})?|\\[[[:xdigit:]:.]+\\]:\\d{1,5})\\z", address,
                              G_REGEX_RAW, 0))
        return fail_with(error, KILN_ERROR_USAGE,
                         "--peer-address: expected HOST or HOST:PORT, not \"%s\"", address);
    return true;
}

static bool check_options(CollectorOptions *options, const FlagTexts *texts, GError **error)
{
    if (!options->listen)
        options->listen = g_strdup(DEFAULT_LISTEN);
    if (!check_access(options, error) || !check_sign_in(options, texts, error) ||
        !check_store(options, texts, error) || !check_peers(options, error))
        return false;
    return read_duration("retention", texts->retention, NS_PER_HOUR, 36500 * NS_PER_DAY,
                         &options->retention, error) &&
           read_duration("clickhouse-move-after", texts->move_after, NS_PER_HOUR, 3650 * NS_PER_DAY,
                         &options->clickhouse.move_after, error) &&
           read_duration("ping-interval", texts->ping_interval, NS_PER_SECOND, NS_PER_HOUR,
                         &options->ping_interval, error) &&
           (!texts->retention_size || read_retention_size(options, texts->retention_size, error)) &&
           read_size("max-live-memory", texts->max_live_memory ?: DEFAULT_LIVE_MEMORY,
                     &options->max_live_memory, error) &&
           (!texts->memory_limit ||
            read_size("memory-limit", texts->memory_limit, &options->memory_limit, error)) &&
           check_count("max-connections", options->max_connections, 1000000, error) &&
           check_count("workers", options->workers, MAX_WORKERS, error) &&
           check_count("max-queued", options->max_queued, G_MAXINT, error) &&
           check_count("max-series", options->max_series, G_MAXINT / 4, error) &&
           check_count("max-query-cost", options->max_query_cost, G_MAXINT64, error);
}

CollectorOptions *collector_options_parse(char **arguments, GError **error)
{
    g_autoptr(CollectorOptions) options = g_new(CollectorOptions, 1);
    *options = (CollectorOptions){.max_connections = 10000,
                                  .workers = 8,
                                  .max_queued = 512,
                                  .max_series = DEFAULT_NAMESPACE_SERIES,
                                  .max_query_cost = STORE_MAX_COST,
                                  .ping_interval = 20 * NS_PER_SECOND};
    g_auto(FlagTexts) texts = {0};
    if (!read_flags(arguments, options, &texts, error))
        return NULL;
    return options->version || check_options(options, &texts, error) ? g_steal_pointer(&options)
                                                                     : NULL;
}

void collector_options_free(CollectorOptions *options)
{
    g_free(options->listen);
    g_free(options->data_dir);
    g_free(options->clickhouse.url);
    g_free(options->clickhouse.database);
    g_free(options->clickhouse.user);
    g_free(options->clickhouse.password_file);
    g_free(options->clickhouse.ca_file);
    g_free(options->clickhouse.cluster);
    g_free(options->clickhouse.storage_policy);
    g_free(options->token_file);
    g_free(options->kubeconfig);
    g_free(options->static_tokens);
    oidc_options_clear(&options->oidc);
    g_strfreev(options->allowed_origins);
    g_free(options->tls_cert_file);
    g_free(options->tls_key_file);
    g_free(options->peer.address);
    g_free(options->peer.group);
    g_free(options->peer.token_file);
    g_free(options->peer.ca_file);
    g_free(options->peer.server_name);
    g_free(options);
}
