#include "cli/diagnose/probe_pods.h"

#include "cli/diagnose/agent_template.h"
#include "cli/frame/interrupt.h"
#include "cli/frame/report.h"
#include "lib/base/time.h"

#define POLL_MS 500
#define LOG_TIMEOUT_MS 30000

typedef struct {
    KubeClient *kube;
    const char *namespace;
    ProbeRun *run;
    char *path;  /* of the pod, once it exists */
    char *delay; /* what it waits for */
} Trial;

static void remove_object(KubeClient *kube, const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) answer = kube_request(kube, &(KubeRequest){"DELETE", path}, &error);
    if (error && error->code != KILN_ERROR_NOT_FOUND)
        report_warning("cannot remove %s: %s", path, error->message);
}

static void note_delay(Trial *trial, const char *delay)
{
    g_free(trial->delay);
    trial->delay = g_strdup(delay);
}

static void create_pod(Trial *trial)
{
    g_autofree char *pods = kube_path("v1", trial->namespace, "pods", NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) pod = kube_create(trial->kube, pods, trial->run->pod, &error);
    if (pod)
        trial->path =
            kube_path("v1", trial->namespace, "pods", json_string_at(pod, "metadata.name"));
    /* A new namespace gets its account a moment later. */
    else if (strstr(error->message, "serviceaccount \"default\" not found"))
        note_delay(trial, error->message);
    else
        trial->run->error = g_steal_pointer(&error);
}

static char *read_log(const Trial *trial, GError **error)
{
    g_autofree char *path =
        g_strconcat(trial->path, "/log?container=" AGENT_CONTAINER "&tailLines=100", NULL);
    HttpClientRequest request = {.url = path, .timeout_ms = LOG_TIMEOUT_MS};
    g_autoptr(HttpResponse) response = kube_send(trial->kube, &request, error);
    return response && kube_check_response(response, error) ? g_strdup(response->body) : NULL;
}

static void read_outcome(Trial *trial, const json_t *ending)
{
    ProbeRun *run = trial->run;
    g_autofree char *log = read_log(trial, &run->error);
    if (!log) {
        g_prefix_error(&run->error, "its log cannot be read: ");
        return;
    }
    const char *last_words = json_string_at(ending, "message") ?: json_string_at(ending, "reason");
    g_auto(GStrv) lines = g_strsplit(log, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_autoptr(json_t) answer = json_loads(*line, 0, NULL);
        if (json_is_boolean(json_at(answer, "ok")) &&
            json_array_size(json_at(answer, "features"))) {
            run->answer = g_steal_pointer(&answer);
            return;
        }
        last_words = **line ? *line : last_words;
    }
    fail_with(&run->error, KILN_ERROR_FAILED, "it ended with status %d and no answer: %s",
              (int)json_integer_value(json_at(ending, "exitCode")), last_words ?: "no output");
}

static const json_t *container_state(const json_t *pod)
{
    const json_t *statuses = json_at(pod, "status.containerStatuses");
    return json_at(json_find(statuses, "name", AGENT_CONTAINER), "state");
}

static void look_at_pod(Trial *trial)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) pod = kube_get(trial->kube, trial->path, &error);
    if (error && error->code != KILN_ERROR_UNAVAILABLE) {
        trial->run->error = g_steal_pointer(&error);
        return;
    }
    const json_t *state = container_state(pod);
    const char *waiting = json_string_at(state, "waiting.reason");
    const char *refusal = json_string_at(pod, "status.reason");
    if (refusal)
        fail_with(&trial->run->error, KILN_ERROR_UNAVAILABLE, "%s: %s", refusal,
                  json_string_at(pod, "status.message") ?: "");
    else if (json_at(state, "terminated"))
        read_outcome(trial, json_at(state, "terminated"));
    else if (waiting && (strstr(waiting, "Err") || strstr(waiting, "Image")))
        fail_with(&trial->run->error, KILN_ERROR_UNAVAILABLE, "%s: %s", waiting,
                  json_string_at(state, "waiting.message") ?: "");
    else
        note_delay(trial, error   ? error->message
                          : state ? waiting ?: "Running"
                                  : "the node has not started it");
}

static bool is_open(const ProbeRun *run)
{
    return !run->answer && !run->error;
}

/* Returns whether any is still open. */
static bool advance(Trial *trials, unsigned count)
{
    bool any = false;
    for (Trial *trial = trials; trial < trials + count; trial++) {
        if (is_open(trial->run) && !trial->path)
            create_pod(trial);
        if (is_open(trial->run) && trial->path)
            look_at_pod(trial);
        any |= is_open(trial->run);
    }
    return any;
}

static void run_in(KubeClient *kube, const char *namespace, const GPtrArray *runs, int64_t timeout)
{
    g_autofree Trial *trials = g_new0(Trial, runs->len);
    for (unsigned i = 0; i < runs->len; i++)
        trials[i] = (Trial){kube, namespace, runs->pdata[i]};
    int64_t deadline = time_monotonic() + timeout;
    while (advance(trials, runs->len) && time_monotonic() < deadline &&
           cancel_sleep(interrupt_catch(), POLL_MS))
        ;

    bool interrupted = cancel_is_triggered(interrupt_catch());
    for (Trial *trial = trials; trial < trials + runs->len; trial++) {
        if (is_open(trial->run))
            fail_with(&trial->run->error, KILN_ERROR_UNAVAILABLE, "%s: %s",
                      interrupted ? "interrupted" : "no answer within --timeout", trial->delay);
        if (trial->path)
            remove_object(kube, trial->path);
        g_free(trial->path);
        g_free(trial->delay);
    }
}

static bool is_missing(KubeClient *kube, const char *namespace)
{
    g_autofree char *path = kube_path("v1", NULL, "namespaces", namespace);
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) object = kube_get(kube, path, &error);
    return g_error_matches(error, KILN_ERROR, KILN_ERROR_NOT_FOUND);
}

static char *create_namespace(KubeClient *kube, GError **error)
{
    g_autoptr(json_t) wanted = json_pack(
        "{ss ss s{ss s{ss ss ss}}}", "apiVersion", "v1", "kind", "Namespace", "metadata",
        "generateName", "kiln-check-", "labels", "app.kubernetes.io/name", "kiln",
        "app.kubernetes.io/component", "check", "pod-security.kubernetes.io/enforce", "privileged");
    g_autoptr(json_t) made = kube_create(kube, "/api/v1/namespaces", wanted, error);
    return made ? g_strdup(json_string_at(made, "metadata.name") ?: "") : NULL;
}

void probe_pods_run(KubeClient *kube, const char *namespace, const GPtrArray *runs, int64_t timeout)
{
    interrupt_catch();
    if (!is_missing(kube, namespace)) {
        run_in(kube, namespace, runs, timeout);
        return;
    }
    g_autoptr(GError) error = NULL;
    g_autofree char *temporary = create_namespace(kube, &error);
    if (!temporary) {
        for (unsigned i = 0; i < runs->len; i++)
            ((ProbeRun *)runs->pdata[i])->error = g_error_copy(error);
        return;
    }
    run_in(kube, temporary, runs, timeout);
    g_autofree char *path = kube_path("v1", NULL, "namespaces", temporary);
    remove_object(kube, path);
}
