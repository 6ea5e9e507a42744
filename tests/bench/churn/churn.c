/* Replays a fleet in which pods, revisions, nodes and stacks keep changing, through the agent's own
 * stream code. It moves the collector's clock on as fast as the collector keeps up. Each ten
 * minutes it prints a line of JSON, and waits for a line in return. */
#include <signal.h>
#include <stdio.h>

#include "agent/upload/stream.h"
#include "lib/net/websocket_client.h"
#include "lib/profile/stack_map.h"
#include "tests/bench/churn/program.h"
#include "tests/bench/churn/skip.h"

#define PERIOD (NS_PER_SECOND / 49)
#define HOUR 3600
#define REPORT_SECONDS 600
#define SERVICES_IN_A_NAMESPACE 5
#define WINDOWS_IN_FLIGHT 6

typedef struct {
    Profile *profile;
    int64_t ends;
} Pod;

typedef struct {
    char *name;
    int64_t ends;
    Pod *pods;
    StackTable *table, *source; /* its own, and the fleet's that `map` is from */
    StackMap *map;
    Stream *stream;
    WebSocket *socket;
} Node;

typedef struct {
    char *collector;
    int nodes, pods, services, hours, every, rate;
    int pod_minutes, node_minutes, rollout_minutes;
    double novel_share;

    _Atomic gint64 *skipped;
    GRand *random;
    StackTable *table;
    Program *programs;
    Node *all;
    int64_t second;
    json_int_t pods_made, nodes_made, samples, novel, lost;
} Fleet;

static void check(GError *error)
{
    if (error) {
        g_printerr("error: %s\n", error->message);
        _exit(1);
    }
}

static int64_t random_end(Fleet *fleet, int mean_minutes)
{
    return fleet->second + g_rand_int_range(fleet->random, 0, 2 * 60 * mean_minutes);
}

static void replace_pod(Fleet *fleet, const Node *node, Pod *pod, const Program *program)
{
    int service = program->service, revision = program->revision;
    g_clear_pointer(&pod->profile, profile_free);
    *pod = (Pod){profile_new(PROFILE_TYPE_CPU, node->table), random_end(fleet, fleet->pod_minutes)};
    Labels *labels = pod->profile->labels;
    labels_set_printf(labels, "namespace", "team-%d", service / SERVICES_IN_A_NAMESPACE);
    labels_set_printf(labels, "cluster", "production");
    labels_set_printf(labels, "node", "%s", node->name);
    labels_set_printf(labels, "service", "service-%d", service);
    labels_set_printf(labels, "workload", "service-%d", service);
    labels_set_printf(labels, "workload_kind", "Deployment");
    labels_set_printf(labels, "revision", "%d", revision);
    labels_set_printf(labels, "pod", "service-%d-7d9f8c6b5-%lld", service, ++fleet->pods_made);
    labels_set_printf(labels, "container", "app");
    labels_set_printf(labels, "image", "registry.example/team/service-%d:1.%d.0", service,
                      revision);
    labels_set_printf(labels, "version", "1.%d.0", revision);
}

static void exchange(Node *node, int timeout_ms)
{
    for (GBytes *message; (message = stream_next_message(node->stream)); g_bytes_unref(message))
        websocket_send_binary(node->socket, message);
    GError *error = NULL;
    g_autoptr(GBytes) reply = NULL;
    if (websocket_receive(node->socket, timeout_ms, &reply, &error) && reply)
        stream_receive(node->stream, reply, &error);
    check(error);
}

static void await_acknowledgements(Node *node)
{
    while (node->stream && stream_stats(node->stream).windows_waiting)
        exchange(node, 100);
}

static void end_node(Fleet *fleet, Node *node)
{
    await_acknowledgements(node);
    StreamStats stats = stream_stats(node->stream);
    fleet->lost += (json_int_t)(stats.windows_overflowed + stats.windows_refused);
    websocket_free(node->socket);
    stream_free(node->stream);
    stack_map_free(node->map);
    stack_table_unref(node->table);
    g_free(node->name);
    for (int i = 0; i < fleet->pods; i++)
        g_clear_pointer(&node->pods[i].profile, profile_free);
    g_free(node->pods);
}

static void start_node(Fleet *fleet, Node *node)
{
    *node = (Node){g_strdup_printf("node-%lld", ++fleet->nodes_made),
                   random_end(fleet, fleet->node_minutes), g_new0(Pod, fleet->pods)};
    node->stream = stream_new(&(StreamOptions){node->name});
    GError *error = NULL;
    WebSocketOptions options = {fleet->collector, "/api/v1/agent", .proxy = "",
                                .connect_timeout_ms = 60000, .silence_timeout_ms = HOUR * 1000};
    node->socket = websocket_new(&options, &error);
    if (node->socket)
        websocket_connect(node->socket, &error);
    check(error);
    stream_connected(node->stream);
    while (!stream_is_welcome(node->stream))
        exchange(node, 100);
}

/* A stream's memory follows the size of the table that it is given. */
static void renew_table(Fleet *fleet, Node *node)
{
    g_clear_pointer(&node->map, stack_map_free);
    g_clear_pointer(&node->table, stack_table_unref);
    node->table = stack_table_new();
    node->source = fleet->table;
    node->map = stack_map_new_sparse(node->source, node->table);
}

static void draw(Fleet *fleet, const Node *node, Program *program, Profile *profile, int count)
{
    if (profile->table != node->table) {
        stack_table_unref(profile->table);
        profile->table = stack_table_ref(node->table);
    }
    g_array_set_size(profile->samples, 0);
    profile->pod_time = WINDOW_NS;
    for (int i = 0; i < count; i++) {
        bool novel = g_rand_double(fleet->random) < fleet->novel_share;
        StackId stack = program_draw(program, fleet->table, fleet->random, novel);
        profile_add(profile, stack_map_stack(node->map, stack), NO_LABELS, PERIOD);
        fleet->novel += novel;
    }
    fleet->samples += count;
}

static void send_window(Fleet *fleet, int number)
{
    Node *node = &fleet->all[number];
    if (node->stream && node->ends <= fleet->second)
        end_node(fleet, node);
    if (node->ends <= fleet->second)
        start_node(fleet, node);
    if (node->source != fleet->table)
        renew_table(fleet, node);

    g_autoptr(GPtrArray) profiles = g_ptr_array_new();
    int count = fleet->rate * WINDOW_SECONDS;
    for (int i = 0; i < fleet->pods; i++) {
        Pod *pod = &node->pods[i];
        Program *program = &fleet->programs[(number * fleet->pods + i) % fleet->services];
        if (pod->ends <= fleet->second ||
            g_ascii_strtoll(labels_get(pod->profile->labels, "revision"), NULL, 10) !=
                program->revision)
            replace_pod(fleet, node, pod, program);
        draw(fleet, node, program, pod->profile, count / fleet->pods + (i < count % fleet->pods));
        g_ptr_array_add(profiles, pod->profile);
    }
    stream_add(node->stream, fleet->second + WINDOW_SECONDS - 1, profiles, 0);
    do
        exchange(node, 0);
    while (websocket_queued_bytes(node->socket));
}

/* Services roll out in turn. The replay's own table starts again each hour, to bound its memory. */
static void change_programs(Fleet *fleet, int64_t elapsed)
{
    bool new_table = fleet->second % HOUR == 0;
    if (new_table) {
        stack_table_unref(fleet->table);
        fleet->table = stack_table_new();
    }
    int64_t period = fleet->rollout_minutes * INT64_C(60);
    for (int i = 0; i < fleet->services; i++) {
        Program *program = &fleet->programs[i];
        int revision = (int)((elapsed + period * i / fleet->services) / period);
        if (new_table || revision != program->revision)
            program_forget(program);
        program->service = i;
        program->revision = revision;
    }
}

static void report(Fleet *fleet)
{
    for (int i = 0; i < fleet->nodes; i++)
        await_acknowledgements(&fleet->all[i]);
    g_autoptr(json_t) json = json_pack(
        "{s:I, s:I, s:I, s:I, s:I, s:I, s:I}", "second", (json_int_t)fleet->second, "pods",
        fleet->pods_made, "nodes", fleet->nodes_made, "samples", fleet->samples, "total",
        fleet->samples * PERIOD, "novel", fleet->novel, "windows_lost", fleet->lost);
    json_dumpf(json, stdout, 0);
    puts("");
    fflush(stdout);
    if (getchar() == EOF)
        _exit(1);
}

static void replay(Fleet *fleet)
{
    int64_t from = (g_get_real_time() / G_USEC_PER_SEC / HOUR + 1) * HOUR;
    fleet->second = from;
    report(fleet);
    for (int window = 0; fleet->second < from + (int64_t)fleet->hours * HOUR; window++) {
        gint64 due = (fleet->second + WINDOW_SECONDS) * G_USEC_PER_SEC;
        *fleet->skipped = MAX(*fleet->skipped, due - g_get_real_time());
        change_programs(fleet, fleet->second - from);
        int earlier = window - MIN(WINDOWS_IN_FLIGHT, fleet->every);
        for (int i = earlier % fleet->every; i >= 0 && i < fleet->nodes; i += fleet->every)
            await_acknowledgements(&fleet->all[i]);
        for (int i = window % fleet->every; i < fleet->nodes; i += fleet->every)
            send_window(fleet, i);
        fleet->second += WINDOW_SECONDS;
        if (fleet->second % REPORT_SECONDS == 0)
            report(fleet);
    }
}

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    static Fleet fleet;
    const GOptionEntry entries[] = {
        {"collector", 0, 0, G_OPTION_ARG_STRING, &fleet.collector, "Where to send", "URL"},
        {"nodes", 0, 0, G_OPTION_ARG_INT, &fleet.nodes, "How many nodes at a time"},
        {"pods", 0, 0, G_OPTION_ARG_INT, &fleet.pods, "Pods on each node"},
        {"services", 0, 0, G_OPTION_ARG_INT, &fleet.services, "Services that pods take turns in"},
        {"hours", 0, 0, G_OPTION_ARG_INT, &fleet.hours, "For how long"},
        {"every", 0, 0, G_OPTION_ARG_INT, &fleet.every, "A node sends one window in this many"},
        {"rate", 0, 0, G_OPTION_ARG_INT, &fleet.rate, "A node's samples a second in that window"},
        {"novel", 0, 0, G_OPTION_ARG_DOUBLE, &fleet.novel_share, "The share of unseen stacks"},
        {"pod-minutes", 0, 0, G_OPTION_ARG_INT, &fleet.pod_minutes, "A pod's mean life"},
        {"node-minutes", 0, 0, G_OPTION_ARG_INT, &fleet.node_minutes, "A node's mean life"},
        {"rollout-minutes", 0, 0, G_OPTION_ARG_INT, &fleet.rollout_minutes, "A revision's life"},
        {NULL},
    };
    g_autoptr(GOptionContext) context = g_option_context_new("(give every option)");
    g_option_context_add_main_entries(context, entries, NULL);
    GError *error = NULL;
    g_option_context_parse(context, &argc, &argv, &error);
    check(error);

    fleet.skipped = skip_map();
    fleet.random = g_rand_new_with_seed(1);
    fleet.table = stack_table_new();
    fleet.programs = g_new0(Program, fleet.services);
    fleet.all = g_new0(Node, fleet.nodes);
    replay(&fleet);
    return 0;
}
