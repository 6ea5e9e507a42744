#include "cli/remote/capture_run.h"

#include <stdio.h>
#include <unistd.h>

#include "cli/frame/report.h"
#include "cli/frame/terminal.h"
#include "cli/remote/answer.h"
#include "lib/base/time.h"

#define POLL_MS 500
#define REQUEST_TIMEOUT_MS 5000
#define BAR_WIDTH 24

/* How long the controller may take to notice a capture, and to end one whose time is up. */
#define PICKUP_SECONDS 8
#define OVERDUE_SECONDS 90

typedef struct {
    KubeClient *kube;
    char *path;
    int64_t planned; /* the warm-up and the duration */
    int64_t created; /* monotonic, like the next */
    int64_t running_since;
    char *phase;   /* the last one told */
    int frequency; /* 0 until the controller has set it */
    bool has_bar;
} Run;

static void erase_bar(Run *run)
{
    if (run->has_bar)
        fputs("\r\033[K", stderr);
    run->has_bar = false;
}

/* By this machine's clock, which need not agree with the cluster's. */
static void draw_bar(Run *run, const json_t *status)
{
    int64_t length = answer_time(status, "endTime") - answer_time(status, "startTime");
    if (length <= 0 || !terminal_size(STDERR_FILENO).columns)
        return;
    int64_t done = MIN(time_monotonic() - run->running_since, length);
    fputs("\r", stderr);
    for (int i = 0; i < BAR_WIDTH; i++)
        fputs(i < done * BAR_WIDTH / length ? "█" : "░", stderr);
    fprintf(stderr, " %ds of %ds", (int)(done / NS_PER_SECOND), (int)(length / NS_PER_SECOND));
    run->has_bar = true;
}

static void tell_phase(Run *run, const json_t *capture, const char *phase)
{
    int pods = (int)answer_number(capture, "status.podCount");
    int frequency = (int)answer_number(capture, "status.frequency");
    erase_bar(run);
    /* In whichever phase first has the rate: a short capture can run between two looks. */
    if (frequency && !run->frequency && frequency < answer_number(capture, "spec.frequency"))
        report_warning("this cluster caps the frequency at %d Hz", frequency);
    run->frequency = frequency;
    if (g_str_equal(phase, "WarmingUp") &&
        !g_str_equal(answer_text(capture, "spec.warmup"), "0s")) {
        report_note("Warming up for %s", answer_text(capture, "spec.warmup"));
    } else if (g_str_equal(phase, "Running")) {
        run->running_since = time_monotonic();
        report_note("Sampling %d pod%s at %d Hz for %s", pods, pods == 1 ? "" : "s", frequency,
                    answer_text(capture, "spec.duration"));
    } else if (g_str_equal(phase, "Collecting")) {
        report_note("Waiting for the last samples to be stored");
    }
}

static void show_progress(Run *run, const json_t *capture)
{
    const char *phase = answer_text(capture, "status.phase");
    if (!g_str_equal(phase, run->phase)) {
        tell_phase(run, capture, phase);
        g_free(run->phase);
        run->phase = g_strdup(phase);
    }
    if (g_str_equal(phase, "Running"))
        draw_bar(run, json_at(capture, "status"));
}

static bool fail_with_status(const Run *run, const json_t *capture, GError **error)
{
    bool failed = g_str_equal(answer_text(capture, "status.phase"), "Failed");
    fail_with(error, KILN_ERROR_FAILED, "the capture %s: %s", failed ? "failed" : "was cancelled",
              answer_text(capture, "status.message"));
    if (run->running_since)
        error_hint(error, "what was sampled until then: %s top '%s'", program_name(),
                   answer_text(capture, "status.selector"));
    return false;
}

/* Sets `*status` once the capture has completed. A cluster that is briefly away is waited for. */
static bool look(Run *run, const Cancel *interrupted, json_t **status, GError **error)
{
    KubeRequest request = {
        .path = run->path, .timeout_ms = REQUEST_TIMEOUT_MS, .cancel = interrupted};
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) capture = kube_request(run->kube, &request, &cause);
    if (cause && cause->code == KILN_ERROR_NOT_FOUND)
        return fail_with(error, KILN_ERROR_FAILED, "the capture was deleted");
    if (cause && cause->code != KILN_ERROR_UNAVAILABLE)
        return fail_with(error, cause->code, "%s", cause->message);

    if (capture)
        show_progress(run, capture);
    if (g_str_equal(run->phase, "Failed") || g_str_equal(run->phase, "Cancelled"))
        return fail_with_status(run, capture, error);
    if (g_str_equal(run->phase, "Completed"))
        return (*status = json_incref(json_at(capture, "status")));

    int64_t age = time_monotonic() - run->created;
    if (age > (*run->phase ? run->planned + OVERDUE_SECONDS * NS_PER_SECOND
                           : PICKUP_SECONDS * NS_PER_SECOND))
        return fail_with(error, KILN_ERROR_UNAVAILABLE,
                         "Kiln's controller has not %s the capture: run \"%s check\"",
                         *run->phase ? "ended" : "started", program_name());
    return true;
}

/* Deleting a capture ends it, and works with no controller. */
static void withdraw(const Run *run, GError **error)
{
    KubeRequest request = {.method = "DELETE", .path = run->path, .timeout_ms = REQUEST_TIMEOUT_MS};
    g_autoptr(GError) cause = NULL;
    json_decref(kube_request(run->kube, &request, &cause));
    if (cause && cause->code != KILN_ERROR_NOT_FOUND)
        error_hint(error, "the ProfileCapture could not be deleted, and may run to its end: %s",
                   cause->message);
}

static json_t *create(KubeClient *kube, const char *namespace, const json_t *spec, GError **error)
{
    g_autofree char *prefix = g_strdup_printf("%.40s-", answer_text(spec, "target.name"));
    g_autoptr(json_t) object = json_pack("{s:s, s:s, s:{s:o}, s:O}", "apiVersion", KILN_API_VERSION,
                                         "kind", "ProfileCapture", "metadata", "generateName",
                                         json_text(g_strdelimit(prefix, ".", '-')), "spec", spec);
    g_autofree char *path = kube_path(KILN_API_VERSION, namespace, "profilecaptures", NULL);
    return kube_create(kube, path, object, error);
}

static int64_t duration_at(const json_t *spec, const char *member)
{
    int64_t duration = 0;
    return duration_parse(answer_text(spec, member), &duration, NULL) ? duration : 0;
}

json_t *capture_run(KubeClient *kube, const char *namespace, const json_t *spec,
                    const Cancel *interrupted, GError **error)
{
    g_autoptr(json_t) created = create(kube, namespace, spec, error);
    if (!created)
        return NULL;
    const char *name = answer_text(created, "metadata.name");
    report_note("Created profilecapture/%s", name);

    Run run = {
        .kube = kube,
        .path = kube_path(KILN_API_VERSION, namespace, "profilecaptures", name),
        .planned = duration_at(spec, "warmup") + duration_at(spec, "duration"),
        .created = time_monotonic(),
        .phase = g_strdup(""),
    };
    json_t *status = NULL;
    bool going = true;
    while (going && !status && cancel_sleep(interrupted, POLL_MS))
        going = look(&run, interrupted, &status, error);
    erase_bar(&run);

    if (!status && cancel_is_triggered(interrupted)) {
        g_clear_error(error);
        fail_with(error, KILN_ERROR_CANCELLED, "the capture was cancelled");
    }
    /* One that has ended stays, with its cause, until it expires. */
    if (!status && !g_str_equal(run.phase, "Failed") && !g_str_equal(run.phase, "Cancelled"))
        withdraw(&run, error);
    g_free(run.path);
    g_free(run.phase);
    return status;
}
