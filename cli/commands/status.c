#include "cli/commands/commands.h"
#include "cli/diagnose/scrapes.h"
#include "cli/frame/output.h"
#include "cli/frame/report.h"
#include "cli/remote/answer.h"
#include "cli/remote/pods.h"
#include "lib/profile/units.h"

static const char *agent_state(const json_t *agent)
{
    if (json_is_false(json_at(agent, "status.ready")))
        return "failing";
    if (json_is_true(json_at(agent, "finished")))
        return "finished";
    if (!json_is_true(json_at(agent, "connected")))
        return json_at(agent, "last_seen") ? "gone" : "absent";
    return json_is_true(json_at(agent, "silent")) ? "silent" : "ready";
}

/* An agent that never connected is known only to the cluster. */
static void add_absent_agents(const Args *args, Remote *remote, json_t *agents)
{
    KubeClient *kube = remote_is_direct(remote) ? NULL : remote_kube(remote, NULL);
    g_autoptr(json_t) pods =
        kube ? pods_of_component(kube, args_text(args, "kiln-namespace"), "agent", NULL, NULL)
             : NULL;
    size_t index;
    const json_t *pod;
    json_array_foreach (pods, index, pod) {
        const char *node = json_string_at(pod, "spec.nodeName");
        if (!node || json_find(agents, "node", node))
            continue;
        g_autofree char *trouble = pod_trouble(pod);
        g_autofree char *problem =
            g_strdup_printf("pod %s has not connected: %s", answer_text(pod, "metadata.name"),
                            trouble ? trouble : "see its log");
        json_array_append_new(agents, json_pack("{s:s, s:b, s:{s:s}}", "node", node, "connected",
                                                false, "status", "problem", problem));
    }
}

static void figure_cell(Table *table, const json_t *number, const char *unit, bool exact)
{
    if (exact || !json_is_number(number))
        answer_exact_cell(table, number);
    else if (g_str_equal(unit, "millicores"))
        table_cell(table, "%.0fm", 1000 * json_number_value(number));
    else
        table_take(table, value_format(json_number_value(number), unit));
}

static Table *nodes_table(const json_t *agents, bool for_csv)
{
    static const struct {
        const char *path, *unit;
    } figures[] = {
        {"status.samples", "count"},         {"status.samples_dropped", "count"},
        {"status.complete_share", "share"},  {"status.named_share", "share"},
        {"status.cost.cores", "millicores"}, {"status.cost.memory_bytes", "bytes"},
    };
    Table *table =
        table_new(for_csv ? "node,agent,kernel,unwinder,>targets,>samples,>dropped,>complete_share,"
                            ">named_share,>cores,>memory_bytes"
                          : "NODE,AGENT,KERNEL,UNWINDER,>TARGETS,>SAMPLES,>DROPPED,>COMPLETE,>"
                            "NAMED,>CPU,>MEMORY");
    size_t index;
    const json_t *agent;
    json_array_foreach (agents, index, agent) {
        const json_t *targets = json_at(agent, "status.targets");
        table_text(table, answer_text(agent, "node"));
        table_text(table, agent_state(agent));
        table_text(table, answer_text(agent, "status.kernel"));
        table_text(table, answer_text(agent, "status.unwinder"));
        table_take(table, targets ? g_strdup_printf("%zu", json_array_size(targets)) : NULL);
        for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
            figure_cell(table, json_at(agent, figures[i].path), figures[i].unit, for_csv);
    }
    return table;
}

static void print_replicas(const json_t *status)
{
    size_t index;
    const json_t *collector;
    json_array_foreach (json_at(status, "collectors"), index, collector) {
        const char *heading = index ? "" : "Replicas:",
                   *address = answer_text(collector, "address");
        g_autofree char *age =
            output_age(answer_time(status, "now") - answer_time(collector, "started"));
        if (json_string_at(collector, "error"))
            output_line("%-12s%s does not answer: %s", heading, address,
                        answer_text(collector, "error"));
        else
            output_line("%-12s%s, %s, up %s, agents: %.0f", heading, address,
                        answer_text(collector, "version"), age, answer_number(collector, "agents"));
    }
}

static void print_space(const json_t *status)
{
    const json_t *days = json_at(status, "store.days_that_fit"), *item;
    const json_t *unthinned = json_at(status, "store.days_that_fit_unthinned");
    g_autofree char *limit = value_format(answer_number(status, "store.retention_bytes"), "bytes");
    if (json_is_number(days) && json_is_number(unthinned))
        output_line("Space:      %s holds about %.1f days, or %.1f with nothing thinned", limit,
                    json_number_value(days), json_number_value(unthinned));
    else if (json_is_number(days))
        output_line("Space:      %s holds about %.1f days", limit, json_number_value(days));
    else if (json_is_number(unthinned))
        output_line("Space:      %s holds about %.1f days with nothing thinned, and more with it",
                    limit, json_number_value(unthinned));

    size_t index;
    json_array_foreach (json_at(status, "store.namespaces"), index, item) {
        g_autofree char *before = output_local_time(answer_text(item, "thinned_before"), "%F %R");
        const char *name = answer_text(item, "name");
        if (*before)
            output_line("Thinned:    %s before %s, down to a resolution of %s",
                        *name ? name : "(no namespace)", before, answer_text(item, "resolution"));
    }
}

static void print_collector(const json_t *status)
{
    g_autofree char *age = output_age(answer_time(status, "now") - answer_time(status, "started"));
    g_autofree char *namespaces = answer_join(json_at(status, "namespaces"), ", ");
    if (*namespaces)
        output_line("Collector:  %s, up %s; you see only the pods in %s",
                    answer_text(status, "version"), age, namespaces);
    else
        output_line("Collector:  %s, up %s, %.0f live subscriptions",
                    answer_text(status, "version"), age,
                    answer_number(status, "live.subscriptions"));
    print_replicas(status);

    g_autoptr(GString) store = g_string_new(answer_text(status, "store.engine"));
    g_autofree char *size = value_format(answer_number(status, "store.bytes"), "bytes");
    g_autofree char *oldest = output_local_time(answer_text(status, "store.oldest"), "%F %R");
    if (answer_number(status, "store.bytes") > 0)
        g_string_append_printf(store, ", %s", size);
    if (*oldest)
        g_string_append_printf(store, " since %s", oldest);
    output_line("Store:      %s, kept for %s", store->str, answer_text(status, "store.retention"));
    print_space(status);

    g_autoptr(GString) labels = g_string_new(NULL);
    size_t index;
    const json_t *label;
    json_array_foreach (json_at(status, "store.labels"), index, label)
        if (index < 5)
            g_string_append_printf(labels, "%s%s %.0f", index ? ", " : "",
                                   answer_text(label, "name"), answer_number(label, "values"));
    if (labels->len)
        output_line("Labels:     %s (those with the most values)", labels->str);
}

static void print_agent_problems(const json_t *agent, int64_t now)
{
    const char *node = answer_text(agent, "node"), *state = agent_state(agent);
    g_autofree char *age = output_age(now - answer_time(agent, "last_seen"));
    if (json_string_at(agent, "status.problem"))
        output_line("%s: %s", node, answer_text(agent, "status.problem"));
    else if (!g_str_equal(state, "ready") && !g_str_equal(state, "finished"))
        output_line("%s: last heard from %s ago", node, age);
    if (answer_number(agent, "windows_dropped") > 0)
        output_line("%s: %.0f windows of 10 s were lost before they could be stored", node,
                    answer_number(agent, "windows_dropped"));

    size_t index;
    const json_t *item;
    json_array_foreach (json_at(agent, "status.targets"), index, item) {
        const char *problem = g_str_equal(answer_text(item, "state"), "failed")
                                  ? answer_text(item, "problem")
                                  : json_string_value(json_array_get(json_at(item, "warnings"), 0));
        if (problem)
            output_line("%s: pod %s/%s: %s", node, answer_text(item, "namespace"),
                        answer_text(item, "pod"), problem);
    }
}

/* The nodes of a pool all have the same warnings, so each is printed once. */
static void print_agent_warnings(const json_t *agents)
{
    g_autoptr(json_t) nodes_by_warning = json_object();
    size_t agent_index, index;
    const json_t *agent, *item;
    json_array_foreach (agents, agent_index, agent) {
        json_array_foreach (json_at(agent, "status.warnings"), index, item) {
            const char *warning = json_string_value(item);
            if (!json_object_get(nodes_by_warning, warning))
                json_object_set_new(nodes_by_warning, warning, json_array());
            json_array_append(json_object_get(nodes_by_warning, warning), json_at(agent, "node"));
        }
    }

    const char *warning;
    json_object_foreach (nodes_by_warning, warning, item) {
        const char *first = json_string_value(json_array_get(item, 0));
        if (json_array_size(item) > 1)
            output_line("%s and %zu more: %s", first, json_array_size(item) - 1, warning);
        else
            output_line("%s: %s", first, warning);
    }
}

static void print_report(const json_t *status)
{
    const json_t *agents = json_at(status, "agents"), *item;
    print_collector(status);
    scrapes_print(status);
    if (json_string_at(status, "store.write_error"))
        output_line("Problem:    %s", answer_text(status, "store.write_error"));
    size_t index;
    json_array_foreach (json_at(status, "store.set_aside"), index, item)
        output_line("Set aside:  %s: %s", answer_text(item, "file"), answer_text(item, "error"));

    output_line("%s", "");
    g_autoptr(Table) table = nodes_table(agents, false);
    if (json_array_size(agents))
        table_print(table);
    else
        output_line("No agent has connected; \"%s check\" may say why.", program_name());
    json_array_foreach (agents, index, item)
        print_agent_problems(item, answer_time(status, "now"));
    print_agent_warnings(agents);
}

static int run(const Args *args, GError **error)
{
    g_autoptr(Remote) remote = remote_new(args, NULL);
    g_autoptr(json_t) status = remote_request_json(remote, "/api/v1/status", NULL, error);
    if (!status)
        return STATUS_FAILED;
    add_absent_agents(args, remote, json_at(status, "agents"));

    if (print_format(args) == PRINT_JSON) {
        output_json(status);
    } else if (print_format(args) == PRINT_CSV) {
        g_autoptr(Table) table = nodes_table(json_at(status, "agents"), true);
        table_print_csv(table);
    } else {
        print_report(status);
    }
    return STATUS_DONE;
}

const Command status_command = {
    .name = "status",
    .summary = "Show the collector, and the agent on each node",
    .description = "COMPLETE is the share of stacks that were unwound to their end, and NAMED the\n"
                   "share that have names. CPU and MEMORY are the agent's own cost.",
    .examples = "# Is every node being profiled?\n"
                "$ status\n"
                "# With the reasons for drops and unfinished stacks\n"
                "$ status -o json\n",
    .groups = {&output_flags, REMOTE_FLAGS},
    .run = run,
};
