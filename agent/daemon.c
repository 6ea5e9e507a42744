#include "agent/daemon.h"

#include <glib-unix.h>

#include "agent/self.h"
#include "agent/status.h"
#include "agent/targets/node_target.h"
#include "agent/targets/target_set.h"
#include "lib/base/metrics.h"
#include "lib/kube/target.h"
#include "lib/kube/watcher.h"
#include "lib/net/server/http_server.h"

#define PERMISSION_TIMEOUT_MS 4000
#define STALL_SECONDS 15
#define LAST_NAMES_TIMEOUT (3 * NS_PER_SECOND)
#define LAST_ACK_TIMEOUT (5 * NS_PER_SECOND)
#define LAST_WORDS_TIMEOUT NS_PER_SECOND

typedef struct {
    const AgentOptions *options;
    Uploader *uploader;
    HttpServer *probes;
    CgroupTree *cgroups;
    Sampler *sampler;
    TargetSet *targets;
    NodeTarget *node; /* or NULL */
    Ticker *ticker;
    KubeClient *kube;
    KubeWatcher *pods;
    StatusMeter meter;
    json_t *warnings; /* the sampler's, as last logged */
    bool stopping;

    GMutex lock;     /* the probes' threads read these three */
    GError *problem; /* why the agent is not ready */
    GString *metrics;
    int64_t published_at; /* monotonic, in microseconds */
} Daemon;

static void daemon_clear(Daemon *daemon)
{
    g_clear_pointer(&daemon->probes, http_server_free);
    g_clear_pointer(&daemon->pods, kube_watcher_free);
    g_clear_pointer(&daemon->kube, kube_client_free);
    g_clear_pointer(&daemon->ticker, ticker_free);
    g_clear_pointer(&daemon->node, node_target_free);
    g_clear_pointer(&daemon->targets, target_set_free);
    g_clear_pointer(&daemon->sampler, sampler_free);
    g_clear_pointer(&daemon->cgroups, cgroup_tree_free);
    g_clear_pointer(&daemon->uploader, uploader_free);
    g_clear_error(&daemon->problem);
    json_decref(daemon->warnings);
    g_string_free(daemon->metrics, true);
    g_mutex_clear(&daemon->lock);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Daemon, daemon_clear)

/* With the lock held. A main thread that is stuck cannot say so itself. */
static bool is_ready(const Daemon *daemon, GError **error)
{
    if (daemon->problem) {
        g_propagate_error(error, g_error_copy(daemon->problem));
        return false;
    }
    int seconds = (int)((g_get_monotonic_time() - daemon->published_at) / G_USEC_PER_SEC);
    return seconds < STALL_SECONDS ||
           fail_with(error, KILN_ERROR_UNAVAILABLE,
                     "no samples were collected for %d s: the agent is stuck, or gets no CPU time",
                     seconds);
}

static bool probe_ready(void *data, GError **error)
{
    Daemon *daemon = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&daemon->lock);
    return is_ready(daemon, error);
}

static void probe_metrics(void *data, GString *out)
{
    Daemon *daemon = data;
    SelfCost cost = self_cost();
    metrics_counter(out, "kiln_agent_cpu_seconds_total",
                    "CPU time of the agent and its children, without BPF run time.",
                    cost.cpu_seconds);
    metrics_gauge(out, "kiln_agent_memory_bytes",
                  "Anonymous memory of the agent and its children, without BPF maps.",
                  cost.memory_bytes);
    uploader_write_metrics(daemon->uploader, out);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&daemon->lock);
    metrics_gauge(out, "kiln_agent_ready", "Whether the agent can sample.", is_ready(daemon, NULL));
    g_string_append(out, daemon->metrics->str);
}

/* An agent that has its pods goes on sampling them while the API server or the collector is down.
 */
static bool can_sample(const Daemon *daemon, GError **error)
{
    if (kube_watcher_synced(daemon->pods))
        return target_set_can_sample(daemon->targets, error);
    const GError *cause = kube_watcher_error(daemon->pods);
    return fail_with(error, KILN_ERROR_UNAVAILABLE, "this node's pods are not listed yet%s%s",
                     cause ? ": " : "", cause ? cause->message : "");
}

static bool has_item(const json_t *array, const json_t *wanted)
{
    size_t index;
    json_t *item;
    json_array_foreach (array, index, item)
        if (json_equal(item, wanted))
            return true;
    return false;
}

static void log_new_warnings(Daemon *daemon, const json_t *warnings)
{
    size_t index;
    json_t *warning;
    json_array_foreach (warnings, index, warning)
        if (!has_item(daemon->warnings, warning))
            g_warning("%s", json_string_value(warning));
    json_decref(daemon->warnings);
    daemon->warnings = json_deep_copy(warnings);
}

static void send_status(Daemon *daemon)
{
    g_autoptr(json_t) status = status_new(daemon->options->node, daemon->problem);
    status_add_figures(status, &daemon->meter, daemon->sampler, daemon->ticker, daemon->uploader);
    json_object_set_new(status, "cgroups", json_string(cgroup_tree_version(daemon->cgroups)));
    json_object_set_new(status, "max_frequency", json_integer(daemon->options->max_frequency));
    json_object_set_new(status, "targets", target_set_status(daemon->targets));
    const GError *partial = daemon->node ? node_target_error(daemon->node) : NULL;
    if (partial) {
        g_autofree char *text =
            g_strconcat("the node itself is not profiled in full: ", partial->message, NULL);
        json_array_append_new(json_object_get(status, "warnings"), json_text(text));
    }
    log_new_warnings(daemon, json_at(status, "warnings"));

    const GError *stale = kube_watcher_error(daemon->pods);
    if (stale) {
        g_autofree char *text = g_strconcat("new pods are not seen: ", stale->message, NULL);
        json_array_append_new(json_object_get(status, "warnings"), json_text(text));
    }
    uploader_set_status(daemon->uploader, status);
}

/* Renews what the probes and the collector are told. */
static void publish(void *data)
{
    Daemon *daemon = data;
    GError *problem = NULL;
    bool ready = can_sample(daemon, &problem);
    bool changed = g_strcmp0(problem ? problem->message : NULL,
                             daemon->problem ? daemon->problem->message : NULL) != 0;
    /* Until the first list, the watcher logs the cause itself. */
    if (changed && !ready && kube_watcher_synced(daemon->pods))
        g_warning("%s", problem->message);

    g_mutex_lock(&daemon->lock);
    g_clear_error(&daemon->problem);
    daemon->problem = problem;
    daemon->published_at = g_get_monotonic_time();
    g_string_truncate(daemon->metrics, 0);
    target_set_write_metrics(daemon->targets, daemon->metrics);
    sampler_write_metrics(daemon->sampler, daemon->metrics);
    g_mutex_unlock(&daemon->lock);

    if (target_set_take_changed(daemon->targets) || changed || status_is_due(&daemon->meter))
        send_status(daemon);
}

static void on_tick(const Tick *tick, void *data)
{
    Daemon *daemon = data;
    g_autoptr(GPtrArray) profiles = target_set_tick(daemon->targets, tick);
    if (daemon->node)
        node_target_tick(daemon->node, tick, target_set_unwanted_cpu(daemon->targets), profiles);
    uploader_add(daemon->uploader, tick->second, profiles, tick->samples_dropped);
    if (!tick->last)
        publish(daemon);
}

static void on_pod_change(const char *key, const void *before, const void *after, void *data)
{
    target_set_change(((Daemon *)data)->targets, before, (json_t *)after);
}

static gboolean on_stop_signal(void *data)
{
    ((Daemon *)data)->stopping = true;
    return G_SOURCE_CONTINUE;
}

/* Only a refusal fails: an API server that is away may come back. */
static bool may_list_pods(KubeClient *kube, GError **error)
{
    g_autoptr(GError) cause = NULL;
    KubeRequest request = {.path = "/api/v1/pods?limit=1", .timeout_ms = PERMISSION_TIMEOUT_MS};
    g_autoptr(json_t) list = kube_request(kube, &request, &cause);
    if (list || (cause->code != KILN_ERROR_DENIED && cause->code != KILN_ERROR_UNAUTHENTICATED))
        return true;
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

static void *keep_if_marked(json_t *pod)
{
    json_object_del(json_at(pod, "metadata"), "managedFields");
    bool marked = json_object_get(json_at(pod, "metadata.annotations"), TARGET_ANNOTATION);
    return marked ? json_incref(pod) : NULL;
}

static void watch_pods(Daemon *daemon)
{
    g_autofree char *on_node = g_strconcat("spec.nodeName=", daemon->options->node, NULL);
    KubeWatcherOptions options = {
        .query = {"/api/v1/pods", .field_selector = on_node},
        .trim = keep_if_marked,
        .on_change = on_pod_change,
        .on_synced = publish,
        .data = daemon,
    };
    daemon->pods = kube_watcher_new(daemon->kube, &options);
}

static void profile_node(Daemon *daemon)
{
    const AgentOptions *options = daemon->options;
    g_autoptr(Labels) labels = labels_new();
    labels_set(labels, "node", options->node);
    labels_set(labels, "cluster", options->cluster);
    daemon->node = node_target_new(daemon->sampler, daemon->cgroups, options->frequency, labels);
}

static bool start(Daemon *daemon, GError **error)
{
    const AgentOptions *options = daemon->options;
    if (options->listen) {
        daemon->probes = http_server_start_probes(
            options->listen, (Probes){probe_ready, probe_metrics, daemon}, error);
        if (!daemon->probes)
            return false;
    }
    daemon->cgroups = cgroup_tree_open(options->cgroup_root, error);
    if (!daemon->cgroups)
        return false;

    SamplerOptions sampling = agent_options_for_sampler(options, options->frequency);
    daemon->sampler = sampler_new(&sampling, error);
    if (!daemon->sampler)
        return false;
    daemon->kube = kube_client_open(options->kubeconfig, NULL, error);
    if (!daemon->kube || !may_list_pods(daemon->kube, error))
        return false;

    daemon->targets = target_set_new(daemon->sampler, daemon->cgroups, options->max_frequency);
    if (options->profile_node)
        profile_node(daemon);
    daemon->ticker = ticker_new(daemon->sampler, &(TickerOptions){on_tick, daemon});
    daemon->meter = status_meter_start();
    watch_pods(daemon);
    return true;
}

static void log_start(const Daemon *daemon)
{
    g_autoptr(json_t) sampler = sampler_status(daemon->sampler);
    g_message("kiln-agent %s on %s: kernel %s, cgroup %s, unwinder %s", KILN_VERSION,
              daemon->options->node, json_string_at(sampler, "kernel"),
              cgroup_tree_version(daemon->cgroups), json_string_at(sampler, "unwinder"));
}

/* Lets `kubectl kiln status` show why this node has no agent. */
static void send_last_words(Daemon *daemon, const GError *cause)
{
    g_autoptr(json_t) status = status_new(daemon->options->node, cause);
    uploader_set_status(daemon->uploader, status);
    uploader_finish(daemon->uploader, LAST_WORDS_TIMEOUT, NULL);
}

static void run_until_stopped(Daemon *daemon)
{
    g_unix_signal_add(SIGTERM, on_stop_signal, daemon);
    g_unix_signal_add(SIGINT, on_stop_signal, daemon);
    while (!daemon->stopping)
        g_main_context_iteration(NULL, true);

    g_autoptr(GError) error = NULL;
    ticker_finish(daemon->ticker, LAST_NAMES_TIMEOUT);
    if (!uploader_finish(daemon->uploader, LAST_ACK_TIMEOUT, &error))
        g_warning("%s", error->message);
}

bool daemon_run(const AgentOptions *options, GError **error)
{
    g_auto(Daemon) daemon = {.options = options, .metrics = g_string_new("")};
    g_mutex_init(&daemon.lock);
    fail_with(&daemon.problem, KILN_ERROR_UNAVAILABLE, "the agent is starting");

    UploaderOptions upload = {
        .url = options->collector,
        .node = options->node,
        .token_file = options->token_file,
        .ca_file = options->ca_file,
    };
    daemon.uploader = uploader_new(&upload, error);
    if (!daemon.uploader)
        return false;

    g_autoptr(GError) cause = NULL;
    if (!start(&daemon, &cause)) {
        send_last_words(&daemon, cause);
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    log_start(&daemon);
    run_until_stopped(&daemon);
    return true;
}
