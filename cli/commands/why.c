#include "cli/commands/commands.h"
#include "cli/diagnose/frames.h"
#include "cli/diagnose/marks.h"
#include "cli/diagnose/scrapes.h"
#include "cli/frame/report.h"
#include "cli/remote/answer.h"
#include "cli/remote/pods.h"
#include "cli/source/empty.h"
#include "cli/source/load.h"
#include "cli/view/view.h"
#include "lib/profile/units.h"

/* A new pod's first window is stored when it ends, and its names may take a while longer. */
#define FIRST_PROFILE_NS (30 * NS_PER_SECOND)

typedef struct {
    const Args *args;
    Remote *remote;
    KubeClient *kube;
    Checklist *list;
    const json_t *pod;
    const char *kiln_namespace;
} Inquiry;

/* `problem` is what the node's agent last reported, or NULL. */
static bool explain_agent(const Inquiry *inquiry, const char *node, const char *problem)
{
    const char *namespace = inquiry->kiln_namespace;
    g_autoptr(json_t) pods = pods_of_component(inquiry->kube, namespace, "agent", node, NULL);
    const json_t *pod = json_array_get(pods, 0);
    if (pods && !pod) {
        checklist_add(inquiry->list, VERDICT_FAIL, "agent", "there is no agent on node %s", node);
        return checklist_fix(inquiry->list,
                             "check the chart's agent.nodeSelector and agent.tolerations, and: "
                             "kubectl -n %s describe ds/kiln-agent",
                             namespace);
    }
    if (problem)
        return checklist_add(inquiry->list, VERDICT_FAIL, "agent", "on %s: %s", node, problem);
    g_autofree char *trouble = pod ? pod_trouble(pod) : NULL;
    checklist_add(inquiry->list, VERDICT_FAIL, "agent", "the collector does not hear from %s%s%s",
                  node, trouble ? ", whose agent is down: " : "", trouble ? trouble : "");
    return checklist_fix(inquiry->list, "read its log: kubectl -n %s logs %s", namespace,
                         pod ? answer_text(pod, "metadata.name") : "ds/kiln-agent");
}

/* The node's entry in the collector's status, if its agent works. */
static const json_t *check_agent(const Inquiry *inquiry, const json_t *status)
{
    const char *node = answer_text(inquiry->pod, "spec.nodeName");
    const json_t *agent = json_find(json_at(status, "agents"), "node", node);
    if (!json_is_true(json_at(agent, "connected")) || json_is_true(json_at(agent, "silent")) ||
        json_is_false(json_at(agent, "status.ready"))) {
        explain_agent(inquiry, node, json_string_at(agent, "status.problem"));
        return NULL;
    }

    checklist_add(inquiry->list, VERDICT_OK, "agent", "the agent on %s is connected", node);
    size_t index;
    const json_t *warning;
    json_array_foreach (json_at(agent, "status.warnings"), index, warning)
        checklist_add(inquiry->list, VERDICT_WARN, "agent", "%s", json_string_value(warning));
    return agent;
}

static const json_t *find_target(const json_t *agent, const json_t *pod)
{
    size_t index;
    const json_t *target, *found = NULL;
    json_array_foreach (json_at(agent, "status.targets"), index, target) {
        /* A StatefulSet's last pod of the same name may still be listed. */
        if (g_str_equal(answer_text(target, "namespace"), answer_text(pod, "metadata.namespace")) &&
            g_str_equal(answer_text(target, "pod"), answer_text(pod, "metadata.name")) &&
            (!found || g_str_equal(answer_text(target, "uid"), answer_text(pod, "metadata.uid"))))
            found = target;
    }
    return found;
}

static bool check_processes(const Inquiry *inquiry, const json_t *agent)
{
    Checklist *list = inquiry->list;
    if (!json_at(agent, "status.targets"))
        return checklist_add(list, VERDICT_WARN, "processes",
                             "not checked: the agent's report is not there for you to read");
    const json_t *target = find_target(agent, inquiry->pod);
    if (!target) {
        checklist_add(list, VERDICT_FAIL, "processes", "the agent has not seen the pod");
        return checklist_fix(list,
                             "if the pod is not brand new, read: kubectl -n %s logs -l "
                             "app.kubernetes.io/component=agent",
                             inquiry->kiln_namespace);
    }
    /* A pod that the agent leaves alone may still be scraped. */
    if (json_string_at(target, "problem"))
        return checklist_add(
            list, g_str_equal(answer_text(target, "state"), "idle") ? VERDICT_WARN : VERDICT_FAIL,
            "processes", "%s", answer_text(target, "problem"));

    size_t index;
    const json_t *warning;
    json_array_foreach (json_at(target, "warnings"), index, warning)
        checklist_add(list, VERDICT_WARN, "runtime", "%s", json_string_value(warning));

    g_autofree char *containers = answer_join(json_at(target, "containers"), ", ");
    return checklist_add(
        list, VERDICT_OK, "processes", "%.0f running (containers: %s; samples so far: %.0f)",
        answer_number(target, "processes"), containers, answer_number(target, "samples"));
}

static bool explain_no_samples(const Inquiry *inquiry, const json_t *status, const json_t *agent,
                               Source *source)
{
    Checklist *list = inquiry->list;
    const json_t *target = find_target(agent, inquiry->pod);
    const char *obstacle = json_string_at(status, "store.write_error");
    if (!obstacle)
        obstacle = json_string_at(agent, "status.upload.problem");
    if (obstacle)
        return checklist_add(list, VERDICT_FAIL, "samples", "they cannot be stored: %s", obstacle);

    bool was_profiled = json_array_size(source_types(source, NULL)) > 0;
    int64_t age = answer_time(status, "now") - answer_time(inquiry->pod, "status.startTime");
    if (!was_profiled && (answer_number(target, "samples") > 0 || age < FIRST_PROFILE_NS)) {
        checklist_add(list, VERDICT_FAIL, "samples", "none is stored yet");
        return checklist_fix(list, "wait 10 s, or see them live: %s watch %s -n %s", program_name(),
                             source->text, source->namespace);
    }

    g_autoptr(GError) cause = NULL;
    empty_explain(source, &cause);
    g_auto(GStrv) lines = error_lines(cause);
    checklist_add(list, VERDICT_FAIL, "samples", "%s", lines[0]);
    if (was_profiled && lines[1])
        return checklist_fix(list, "%s", lines[1]);
    return checklist_fix(list, "a pod that waits uses no CPU: give it work, or look further back "
                               "with --since 24h");
}

static bool check_samples(const Inquiry *inquiry, const json_t *status, const json_t *agent)
{
    g_autofree char *text = g_strconcat("pod/", answer_text(inquiry->pod, "metadata.name"), NULL);
    g_autoptr(GError) cause = NULL;
    g_autoptr(Source) source = source_new(inquiry->args, inquiry->remote, text, &cause);
    if (source)
        source->namespace = answer_text(inquiry->pod, "metadata.namespace");
    g_autoptr(Profile) profile = source ? source_fetch(source, &cause) : NULL;
    if (!profile)
        return checklist_add(inquiry->list, VERDICT_FAIL, "samples", "%s", cause->message);
    if (!profile->samples->len)
        return explain_no_samples(inquiry, status, agent, source);

    g_autofree char *total = value_format((double)profile_total(profile), profile->type.unit);
    checklist_add(inquiry->list, VERDICT_OK, "samples", "%s of %s is stored %s", total,
                  profile->type.name, source->range.description);
    for (unsigned i = 0; i < profile->warnings->len; i++)
        checklist_add(inquiry->list, VERDICT_WARN, "samples", "%s",
                      (char *)profile->warnings->pdata[i]);
    return true;
}

static bool walk(const Inquiry *inquiry)
{
    if (!marks_check(inquiry->list, inquiry->kube, inquiry->kiln_namespace, inquiry->pod))
        return false;
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) status = remote_request_json(inquiry->remote, "/api/v1/status", NULL, &cause);
    if (!status)
        return checklist_add(inquiry->list, VERDICT_FAIL, "collector", "%s", cause->message);
    const char *type = args_text(inquiry->args, "type");
    if (!scrapes_check(inquiry->list, status, inquiry->pod, type))
        return false;
    if (scrapes_are_the_source(inquiry->pod, type))
        return check_samples(inquiry, status, NULL);
    const json_t *agent = check_agent(inquiry, status);
    if (!agent || !check_processes(inquiry, agent) || !check_samples(inquiry, status, agent))
        return false;
    frames_check(inquiry->list, find_target(agent, inquiry->pod));
    return true;
}

/* One that is not on its way out, if there is one. */
static const json_t *pick_pod(const json_t *pods)
{
    size_t index;
    const json_t *pod;
    json_array_foreach (pods, index, pod)
        if (!json_at(pod, "metadata.deletionTimestamp") &&
            g_str_equal(answer_text(pod, "status.phase"), "Running"))
            return pod;
    return json_array_get(pods, 0);
}

static int run(const Args *args, GError **error)
{
    g_autoptr(Remote) remote = remote_new(args, NULL);
    LiveResource resource;
    if (!live_resource_from_operands(args, remote, &resource, error))
        return STATUS_FAILED;
    g_autoptr(json_t) pods = pods_of(&resource, error);
    if (pods && !json_array_size(pods))
        fail_with(error, KILN_ERROR_NOT_FOUND, "%s %s has no pods, so there is nothing to profile",
                  resource.kind->kind, resource.name);
    if (!json_array_size(pods))
        return STATUS_FAILED;
    if (json_array_size(pods) > 1)
        report_note("%s %s has %zu pods; this is one of them.", resource.kind->kind, resource.name,
                    json_array_size(pods));

    g_autoptr(Checklist) list = checklist_new();
    walk(&(Inquiry){args, remote, resource.kube, list, pick_pod(pods),
                    args_text(args, "kiln-namespace")});
    return checklist_print(list, args);
}

static const FlagGroup flags = {
    "Flags",
    (const Flag[]){
        {"namespace", 'n', FLAG_TEXT, "NAME", NULL, "The namespace, if not the context's"},
        {"type", 0, FLAG_TEXT, "NAME", NULL, "The profile type that is missing, if not cpu"},
        {"since", 0, FLAG_DURATION, "DURATION", DEFAULT_SINCE, "How far back to look for samples"},
        {0},
    },
};

const Command why_command = {
    .name = "why",
    .summary = "Explain why a pod has no profile",
    .usage = "pod/NAME",
    .description =
        "It walks the pod, its policy, its label, its scrapes, the node's agent, the processes\n"
        "and the samples. It stops at the first thing wrong, gives the fix, and exits with 1.\n"
        "Last, it says what share of the samples has application frames, and why the rest has not.",
    .examples = "# One pod\n"
                "$ why pod/web-6d4f9-x2x7q\n"
                "# Any pod of a Deployment, and its memory profile\n"
                "$ why deploy/web -n shop --type inuse_space\n",
    .groups = {&flags, &output_flags, REMOTE_FLAGS},
    .min_operands = 1,
    .max_operands = 2,
    .run = run,
};
