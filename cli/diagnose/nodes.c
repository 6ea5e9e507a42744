#include "cli/diagnose/nodes.h"

#include "cli/diagnose/agent_template.h"
#include "cli/diagnose/probe_answer.h"
#include "cli/diagnose/probe_pods.h"
#include "cli/frame/report.h"
#include "cli/remote/answer.h"
#include "cli/remote/pods.h"
#include "lib/base/time.h"

typedef struct {
    char *description;
    bool wanted; /* the agent is to run on these */
    unsigned count;
    char *node; /* the one to try */
    bool ready;
    ProbeRun run;
} NodeKind;

typedef struct {
    json_t *template;
    bool is_installed_template;
    GPtrArray *kinds;
} Survey;

static void node_kind_free(void *data)
{
    NodeKind *kind = data;
    g_free(kind->description);
    g_free(kind->node);
    json_decref(kind->run.pod);
    json_decref(kind->run.answer);
    g_clear_error(&kind->run.error);
    g_free(kind);
}

static void survey_clear(Survey *survey)
{
    json_decref(survey->template);
    g_ptr_array_unref(survey->kinds);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Survey, survey_clear)

static bool node_is_ready(const json_t *node)
{
    const json_t *ready = json_find(json_at(node, "status.conditions"), "type", "Ready");
    return g_str_equal(answer_text(ready, "status"), "True");
}

static NodeKind *find_kind(GPtrArray *kinds, const char *description, bool wanted)
{
    for (unsigned i = 0; i < kinds->len; i++) {
        NodeKind *kind = kinds->pdata[i];
        if (kind->wanted == wanted && g_str_equal(kind->description, description))
            return kind;
    }
    NodeKind *kind = g_new(NodeKind, 1);
    *kind = (NodeKind){g_strdup(description), wanted};
    g_ptr_array_add(kinds, kind);
    return kind;
}

static void sort_node(json_t *node, void *data)
{
    Survey *survey = data;
    const json_t *info = json_at(node, "status.nodeInfo");
    g_autofree char *description = g_strdup_printf(
        "%s (%s, %s, %s)", answer_text(info, "kernelVersion"), answer_text(info, "osImage"),
        answer_text(info, "containerRuntimeVersion"), answer_text(info, "architecture"));
    NodeKind *kind =
        find_kind(survey->kinds, description, agent_template_fits(survey->template, node));
    if (!kind->count++ || (!kind->ready && node_is_ready(node))) {
        g_free(kind->node);
        kind->node = g_strdup(answer_text(node, "metadata.name"));
        kind->ready = node_is_ready(node);
    }
}

static bool choose_template(Survey *survey, KubeClient *kube, const NodesQuestion *question,
                            GError **error)
{
    if (question->template) {
        survey->template = json_deep_copy(question->template);
    } else if (question->installed) {
        g_autofree char *path = kube_path("apps/v1", question->namespace, "daemonsets", AGENT_NAME);
        g_autoptr(json_t) agents = kube_get(kube, path, error);
        if (!agents)
            return false;
        survey->template = json_incref(json_at(agents, "spec.template"));
        survey->is_installed_template = true;
    } else {
        survey->template = agent_template_of_chart(question->minor_version);
    }
    json_t *container = agent_template_container(survey->template);
    if (container && question->image)
        json_object_set_new(container, "image", json_text(question->image));
    return container || fail_with(error, KILN_ERROR_INVALID,
                                  "the DaemonSet " AGENT_NAME " has no container " AGENT_CONTAINER);
}

static void run_probes(const Survey *survey, KubeClient *kube, const NodesQuestion *question)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new();
    unsigned seconds = CLAMP(question->timeout / NS_PER_SECOND, 0, G_MAXINT / 2) + 60;
    for (unsigned i = 0; i < survey->kinds->len; i++) {
        NodeKind *kind = survey->kinds->pdata[i];
        if (kind->wanted && !kind->ready) {
            fail_with(&kind->run.error, KILN_ERROR_UNAVAILABLE, "no node of this kind is Ready");
        } else if (kind->wanted) {
            kind->run.pod = agent_template_probe_pod(survey->template, kind->node,
                                                     survey->is_installed_template, seconds);
            g_ptr_array_add(runs, &kind->run);
        }
    }
    if (runs->len)
        probe_pods_run(kube, question->namespace, runs, question->timeout);
}

static bool asks_about_installed(const NodesQuestion *question)
{
    return question->installed && !question->template && !question->image;
}

static bool has_ready_agent(KubeClient *kube, const char *namespace, const char *node)
{
    g_autoptr(json_t) pods = pods_of_component(kube, namespace, "agent", node, NULL);
    g_autofree char *trouble =
        json_array_size(pods) ? pod_trouble(json_array_get(pods, 0)) : g_strdup("absent");
    return !trouble;
}

/* Only an agent that already works there can make up for a probe. */
static void explain_untried(Checklist *list, KubeClient *kube, const NodesQuestion *question,
                            const NodeKind *kind, const char *nodes)
{
    const char *cause = kind->run.error->message;
    if (kind->ready && asks_about_installed(question) &&
        has_ready_agent(kube, question->namespace, kind->node)) {
        checklist_add(list, VERDICT_WARN, NODES_STEP,
                      "%s: the agent is ready, but its probe did not run: %s", nodes, cause);
        checklist_fix(list, "see what it found: %s status", program_name());
        return;
    }
    checklist_add(list, VERDICT_FAIL, NODES_STEP, "%s: the agent's probe did not run: %s", nodes,
                  cause);
    if (g_str_has_prefix(cause, "ErrImage") || g_str_has_prefix(cause, "ImagePull"))
        checklist_fix(list, "name an image of Kiln that the nodes have or can pull, with --image");
}

static void explain(Checklist *list, KubeClient *kube, const NodesQuestion *question,
                    const NodeKind *kind)
{
    g_autoptr(GString) nodes = g_string_new(kind->description);
    g_string_append_printf(nodes, " on %s", kind->node);
    if (kind->count > 1)
        g_string_append_printf(nodes, " and %u more", kind->count - 1);
    if (!kind->wanted)
        checklist_add(
            list, VERDICT_WARN, NODES_STEP,
            "%s: not profiled, as the agent's node selector, affinity or tolerations keep "
            "it off",
            nodes->str);
    else if (kind->run.answer)
        probe_answer_explain(list, nodes->str, kind->run.answer);
    else
        explain_untried(list, kube, question, kind, nodes->str);
}

void nodes_check(Checklist *list, KubeClient *kube, const NodesQuestion *question)
{
    g_auto(Survey) survey = {.kinds = g_ptr_array_new_with_free_func(node_kind_free)};
    g_autoptr(GError) cause = NULL;
    if (choose_template(&survey, kube, question, &cause))
        g_free(
            kube_list_each(kube, &(KubeQuery){"/api/v1/nodes"}, NULL, sort_node, &survey, &cause));
    if (cause) {
        /* Someone who only uses Kiln need not be allowed to look at its nodes. */
        bool excused = cause->code == KILN_ERROR_DENIED && asks_about_installed(question);
        checklist_add(list, excused ? VERDICT_WARN : VERDICT_FAIL, NODES_STEP, "not checked: %s",
                      cause->message);
        return;
    }
    if (!survey.kinds->len)
        checklist_add(list, VERDICT_WARN, NODES_STEP, "the cluster has no nodes");
    run_probes(&survey, kube, question);
    for (unsigned i = 0; i < survey.kinds->len; i++)
        explain(list, kube, question, survey.kinds->pdata[i]);
}
