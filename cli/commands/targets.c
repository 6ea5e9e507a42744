#include "cli/commands/commands.h"
#include "cli/frame/report.h"
#include "cli/remote/answer.h"
#include "cli/source/source.h"
#include "cli/view/view.h"
#include "lib/kube/target.h"

typedef struct {
    const Source *source;
    json_t *rows;
} Listing;

static json_t *names_json(char *const *names)
{
    json_t *array = json_array();
    for (; *names; names++)
        json_array_append_new(array, json_text(*names));
    return array;
}

static bool any_container_matches(const Selector *selector, const PodTarget *target,
                                  const json_t *pod)
{
    size_t index;
    const json_t *container;
    json_array_foreach (json_at(pod, "spec.containers"), index, container) {
        g_autoptr(Labels) labels = pod_target_labels(target, pod, answer_text(container, "name"));
        if (selector_matches(selector, labels))
            return true;
    }
    return false;
}

static void add_pod(json_t *pod, void *data)
{
    const Listing *listing = data;
    g_autoptr(PodTarget) target = pod_target_from_pod(pod, G_MAXINT);
    if (!target || !any_container_matches(listing->source->selector, target, pod))
        return;
    json_array_append_new(
        listing->rows,
        json_pack("{s:s, s:s, s:s?, s:s, s:s, s:i, s:o, s:s?, s:s?}", "namespace",
                  answer_text(pod, "metadata.namespace"), "pod", answer_text(pod, "metadata.name"),
                  "service", target->service, "node", answer_text(pod, "spec.nodeName"), "state",
                  answer_text(pod, "status.phase"), "frequency", target->sampling.frequency,
                  "types", names_json(target->sampling.types), "policy", target->policy, "capture",
                  target->capture ? target->capture->id : NULL));
}

/* The pods that the controller has marked: this works with the collector down. */
static bool list_from_cluster(Listing *listing, GError **error)
{
    KubeClient *kube = remote_kube(listing->source->remote, error);
    g_autofree char *path = kube_path("v1", listing->source->namespace, "pods", NULL);
    KubeQuery query = {.path = path};
    g_autofree char *version =
        kube ? kube_list_each(kube, &query, NULL, add_pod, listing, error) : NULL;
    return version != NULL;
}

/* The pods that the connected agents report. */
static bool list_from_collector(Listing *listing, GError **error)
{
    const Source *source = listing->source;
    g_autoptr(json_t) status = remote_request_json(source->remote, "/api/v1/status", NULL, error);
    size_t agent_index, index;
    json_t *agent, *row;
    json_array_foreach (json_at(status, "agents"), agent_index, agent) {
        json_array_foreach (json_at(agent, "status.targets"), index, row) {
            json_object_set(row, "node", json_at(agent, "node"));
            g_autoptr(Labels) labels = labels_from_json(row);
            if (json_is_true(json_at(agent, "connected")) &&
                selector_matches(source->selector, labels) &&
                (!source->namespace ||
                 g_str_equal(source->namespace, answer_text(row, "namespace"))))
                json_array_append(listing->rows, row);
        }
    }
    return status != NULL;
}

static Table *table_of(const json_t *rows, bool with_namespace, bool for_csv)
{
    g_autoptr(GString) columns = g_string_new(with_namespace ? "namespace," : "");
    g_string_append(columns, "pod,service,node,state,>hz,types,policy");
    Table *table = table_new(for_csv ? columns->str : g_string_ascii_up(columns)->str);
    size_t index;
    const json_t *row;
    json_array_foreach (rows, index, row) {
        if (with_namespace)
            table_text(table, answer_text(row, "namespace"));
        table_text(table, answer_text(row, "pod"));
        table_text(table, answer_text(row, "service"));
        table_text(table, answer_text(row, "node"));
        table_text(table, answer_text(row, "state"));
        answer_exact_cell(table, json_at(row, "frequency"));
        table_take(table, answer_join(json_at(row, "types"), ","));
        table_text(table, answer_text(row, "policy"));
    }
    return table;
}

static int run(const Args *args, GError **error)
{
    g_autoptr(Remote) remote = remote_new(args, NULL);
    g_autoptr(Source) source = source_query_from_operands(args, remote, 0, error);
    g_autoptr(json_t) rows = json_array();
    Listing listing = {source, rows};
    if (!source ||
        !(remote_is_direct(remote) ? list_from_collector : list_from_cluster)(&listing, error))
        return STATUS_FAILED;

    bool for_csv = print_format(args) == PRINT_CSV;
    g_autoptr(Table) table = table_of(rows, for_csv || !source->namespace, for_csv);
    g_autoptr(json_t) answer = json_pack("{s:O}", "targets", rows);
    g_autofree char *name = source_name(source);
    if (print_format(args) == PRINT_JSON)
        output_json(answer);
    else if (for_csv)
        table_print_csv(table);
    else if (json_array_size(rows))
        table_print(table);
    else
        report_note("No targets found (searched %s). \"%s why pod/NAME\" explains a pod.", name,
                    program_name());
    return STATUS_DONE;
}

const Command targets_command = {
    .name = "targets",
    .summary = "List the pods that are being profiled",
    .usage = "[SOURCE]",
    .description =
        "It asks the cluster or, with --collector, what the agents last reported.\n" QUERY_HELP,
    .examples = "# In every namespace\n"
                "$ targets -A\n"
                "# On one node\n"
                "$ targets node/worker-3\n",
    .groups = {&output_flags, &namespace_flags, REMOTE_FLAGS},
    .max_operands = 2,
    .run = run,
};
