#include "cli/commands/commands.h"
#include "cli/commands/save.h"
#include "cli/frame/interrupt.h"
#include "cli/frame/report.h"
#include "cli/remote/answer.h"
#include "cli/remote/capture_run.h"
#include "cli/remote/pods.h"
#include "cli/source/load.h"
#include "cli/view/top_table.h"

#define MAX_CAPTURE_FREQUENCY 10000
#define LAST_WINDOW_PATIENCE (10 * NS_PER_SECOND)
#define LAST_WINDOW_POLL_MS 500

static bool check_type(const char *type, GError **error)
{
    if (type_is_sampled(type))
        return true;
    g_autoptr(GString) names = g_string_new(NULL);
    for (const KnownType *known = KNOWN_TYPES; known->type.name; known++)
        if (known->thread_states)
            g_string_append_printf(names, "%s%s", names->len ? "|" : "", known->type.name);
    return fail_with(error, KILN_ERROR_USAGE, "--type takes %s, not \"%s\"", names->str, type);
}

/* The same bounds as the resource's schema, in the words of the flags. */
static bool check_flags(const Args *args, GError **error)
{
    int64_t duration = args_duration(args, "duration");
    int frequency = args_number(args, "frequency");
    if (duration < NS_PER_SECOND || duration > NS_PER_HOUR)
        return fail_with(error, KILN_ERROR_USAGE, "--duration must be from 1s to 1h");
    if (args_duration(args, "warmup") > NS_PER_HOUR)
        return fail_with(error, KILN_ERROR_USAGE, "--warmup must be at most 1h");
    if (frequency < 1 || frequency > MAX_CAPTURE_FREQUENCY)
        return fail_with(error, KILN_ERROR_USAGE, "--frequency must be from 1 to %d",
                         MAX_CAPTURE_FREQUENCY);
    if (!check_type(args_text(args, "type"), error))
        return false;
    return !(args_given(args, "out") || args_given(args, "format")) ||
           save_check(args, NULL, error);
}

static json_t *duration_json(const Args *args, const char *flag)
{
    g_autofree char *text = duration_format(args_duration(args, flag) / NS_PER_MS * NS_PER_MS);
    return json_string(text);
}

static json_t *spec_from_flags(const Args *args, const LiveResource *target)
{
    json_t *spec =
        json_pack("{s:{s:s, s:o}, s:i, s:[s], s:o, s:o}", "target", "kind", target->kind->kind,
                  "name", json_text(target->name), "frequency", args_number(args, "frequency"),
                  "types", args_text(args, "type"), "duration", duration_json(args, "duration"),
                  "warmup", duration_json(args, "warmup"));
    if (args_given(args, "container"))
        json_object_set_new(spec, "containers",
                            json_pack("[o]", json_text(args_text(args, "container"))));
    return spec;
}

/* The capture's pods that the store lacks for its last second. An agent reports idle pods too. If
 * the collector does not answer, that is left for the fetch to report. */
static int pods_awaited(const Args *args, Remote *remote, const json_t *status)
{
    int64_t end = answer_time(status, "endTime");
    g_autofree char *from = time_format(end - NS_PER_SECOND);
    g_autofree char *to = time_format(end);
    g_autoptr(GString) path = g_string_new("/api/v1/ranking?group_by=pod&limit=1");
    url_append_query(path, "query", answer_text(status, "selector"));
    url_append_query(path, "type", args_text(args, "type"));
    url_append_query(path, "from", from);
    url_append_query(path, "to", to);
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) stored = remote_request_json(remote, path->str, NULL, &error);
    return stored ? (int)(answer_number(status, "podCount") - answer_number(stored, "count")) : 0;
}

/* The controller completes a capture by the clock, and a busy agent or collector takes longer. */
static void await_last_window(const Args *args, Remote *remote, const json_t *status,
                              const Cancel *interrupted)
{
    int64_t deadline = time_monotonic() + LAST_WINDOW_PATIENCE;
    int awaited = pods_awaited(args, remote, status);
    if (awaited > 0)
        report_note("Still waiting for %d pod%s", awaited, awaited == 1 ? "" : "s");
    while (awaited > 0 && time_monotonic() < deadline &&
           cancel_sleep(interrupted, LAST_WINDOW_POLL_MS))
        awaited = pods_awaited(args, remote, status);
    if (awaited > 0)
        report_warning("the capture's last seconds are missing for %d pod%s, which may have "
                       "ended or have a late agent",
                       awaited, awaited == 1 ? "" : "s");
}

static Profile *fetch_result(const Args *args, Remote *remote, const json_t *status, GError **error)
{
    g_autoptr(Source) source = source_new(args, remote, answer_text(status, "selector"), error);
    /* Wider, for nodes whose clocks differ from the controller's. */
    int64_t start = answer_time(status, "startTime"), end = answer_time(status, "endTime");
    g_autofree char *from = time_format(start - WINDOW_NS);
    g_autofree char *to = time_format(end + WINDOW_NS);
    if (!source || !range_init(&source->range, from, to, 0, "", error))
        return NULL;
    source->wants_sample_labels = true;
    g_autoptr(Profile) profile = source_fetch(source, error);
    if (!profile)
        return NULL;
    profile->from = start;
    profile->to = end;
    profile->covered = MIN(profile->covered, end - start);

    for (unsigned i = 0; i < profile->warnings->len; i++)
        query_warn(profile->warnings->pdata[i]);
    if (!profile->samples->len) {
        fail_with(error, KILN_ERROR_NOT_FOUND,
                  "the capture holds no samples: the pods were idle, or were not being sampled");
        return NULL;
    }
    return g_steal_pointer(&profile);
}

static bool deliver(const Args *args, const Profile *profile, const char *subject, GError **error)
{
    if (args_given(args, "out") || args_given(args, "format"))
        return save_profile(args, NULL, profile, &(OutputOptions){.title = subject}, error);
    g_autoptr(Top) top = top_new(profile, BY_FUNCTION);
    g_autoptr(json_t) types = json_pack("[s]", profile->type.name);
    top_table_output(args, profile, top, subject, types);
    return true;
}

static int run(const Args *args, GError **error)
{
    g_autoptr(Remote) remote = remote_new(args, NULL);
    LiveResource target;
    if (!check_flags(args, error) || !live_resource_from_operands(args, remote, &target, error))
        return STATUS_FAILED;

    /* Whatever would lose the result at the end should stop the capture now. */
    g_autoptr(json_t) owner = live_resource_get(&target, error);
    g_autoptr(json_t) reached =
        owner ? remote_request_json(remote, "/api/v1/status", NULL, error) : NULL;
    if (!reached)
        return STATUS_FAILED;
    remote_disconnect(remote); /* a port-forward may not last as long as the capture */

    g_autoptr(json_t) spec = spec_from_flags(args, &target);
    const Cancel *interrupted = interrupt_catch();
    g_autoptr(json_t) status = capture_run(target.kube, target.namespace, spec, interrupted, error);
    if (!status)
        return STATUS_FAILED;
    await_last_window(args, remote, status, interrupted);

    report_note("The result is stored as '%s'", answer_text(status, "selector"));
    g_autoptr(Profile) profile = fetch_result(args, remote, status, error);
    if (g_error_matches(*error, KILN_ERROR, KILN_ERROR_NOT_FOUND))
        error_hint(error, "%s why %s/%s -n %s", program_name(), target.kind->short_name,
                   target.name, target.namespace);
    g_autofree char *subject =
        g_strdup_printf("%s/%s for %s at %.0f Hz", target.kind->short_name, target.name,
                        args_text(args, "duration"), answer_number(status, "frequency"));
    return status_of(profile && deliver(args, profile, subject, error));
}

static const FlagGroup flags = {
    "Sampling",
    (const Flag[]){
        {"duration", 0, FLAG_DURATION, "DURATION", "30s", "How long to sample, up to 1h"},
        {"frequency", 0, FLAG_NUMBER, "HZ", "999", "Samples a second, up to the cluster's cap"},
        {"warmup", 0, FLAG_DURATION, "DURATION", "0s", "How long to wait first"},
        {"type", 0, FLAG_TEXT, "TYPE", "cpu", "What to measure, such as cpu, wall or offcpu"},
        {"container", 'c', FLAG_TEXT, "NAME", NULL, "Only this container"},
        {"namespace", 'n', FLAG_TEXT, "NAME", NULL, "The namespace, if not the context's"},
        {0},
    },
};

const Command capture_command = {
    .name = "capture",
    .summary = "Profile some pods at a high rate, once",
    .usage = "RESOURCE",
    .description =
        "RESOURCE is pod/NAME, or a workload or Service whose running pods to profile. This "
        "creates\n"
        "a ProfileCapture and waits for it; Ctrl-C cancels it. With no --out, it prints the top.",
    .examples = "# Thirty seconds of a Deployment, once a load test has warmed up\n"
                "$ capture deploy/web --duration 30s --warmup 10s --out web.html\n"
                "# A quick look at one container\n"
                "$ capture pod/web-0 -c app --duration 5s\n",
    .groups = {&flags, &save_flags, &output_flags, &limit_flags, REMOTE_FLAGS},
    .min_operands = 1,
    .max_operands = 2,
    .run = run,
};
