/* Simulates nodes: each replays recorded stacks through the agent's own stream code to a collector,
 * or writes the very same profiles as pprof files for a peer. Prints what it made as JSON. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#include "agent/upload/stream.h"
#include "lib/base/error.h"
#include "lib/base/gzip.h"
#include "lib/formats/format.h"
#include "lib/formats/pprof.h"
#include "tests/bench/load/recording.h"
#include "tests/bench/load/script.h"

#define PERIOD (NS_PER_SECOND / 49)
#define WINDOWS_IN_FLIGHT 6
#define USUAL_GZIP_LEVEL 6
#define SECONDS_TO_CONNECT 3

typedef struct {
    char *collector, *pprof_folder, **recordings;
    int nodes, pods, services, first_service, rate, seconds, batch_seconds, away_seconds;
    int novel_before;
    gint64 from; /* 0 runs in real time */
    double novel_share;

    StackTable *table;
    Recording *by_service;
    pthread_barrier_t window_done;
} Load;

typedef struct {
    Load *load;
    int number;
    char *name;
    GRand *random;
    GPtrArray *profiles; /* one for each pod */
    Stream *stream;
    WebSocket *socket;
    Script *script; /* in real time */
    Delays delays;
    StreamStats stats; /* once its stream has ended */
    int64_t total;
} Node;

static void check(GError *error)
{
    if (error) {
        g_printerr("error: %s\n", error->message);
        _exit(1);
    }
}

static int service_of(const Node *node, int pod)
{
    return (node->number * node->load->pods + pod) % node->load->services;
}

static Profile *make_pod(const Node *node, int pod)
{
    int service = node->load->first_service + service_of(node, pod);
    Profile *profile = profile_new(PROFILE_TYPE_CPU, node->load->table);
    Labels *labels = profile->labels;
    labels_set_printf(labels, "namespace", "bench");
    labels_set_printf(labels, "cluster", "production");
    labels_set_printf(labels, "zone", "eu-west-1%c", 'a' + node->number % 3);
    labels_set_printf(labels, "node", "%s", node->name);
    labels_set_printf(labels, "service", "service-%d", service);
    labels_set_printf(labels, "workload", "service-%d", service);
    labels_set_printf(labels, "workload_kind", "Deployment");
    labels_set_printf(labels, "revision", "7d9f8c6b5");
    labels_set_printf(labels, "pod", "service-%d-7d9f8c6b5-%d-%d", service, node->number, pod);
    labels_set_printf(labels, "container", "app");
    labels_set_printf(labels, "image", "registry.example/team/service-%d:1.42.0", service);
    labels_set_printf(labels, "version", "1.42.0");
    return profile;
}

static void draw(Node *node, int64_t second)
{
    Load *load = node->load;
    int count = load->rate * load->batch_seconds;
    for (int pod = 0; pod < load->pods; pod++) {
        Profile *profile = node->profiles->pdata[pod];
        g_array_set_size(profile->samples, 0);
        profile->from = second * NS_PER_SECOND;
        profile->pod_time = load->batch_seconds * NS_PER_SECOND;
        profile->to = profile->from + profile->pod_time;
        recording_draw(&load->by_service[service_of(node, pod)], node->random,
                       count / load->pods + (pod < count % load->pods), load->novel_share, PERIOD,
                       profile);
    }
    node->total += count * PERIOD;
}

static void write_files(Node *node, int64_t second)
{
    for (unsigned i = 0; i < node->profiles->len; i++) {
        Profile *profile = node->profiles->pdata[i];
        profile_compact(profile);
        g_autoptr(GBytes) plain = pprof_encode_plain(profile);
        g_autoptr(GBytes) bytes =
            gzip_compress(g_bytes_get_data(plain, NULL), g_bytes_get_size(plain), USUAL_GZIP_LEVEL);
        g_autofree char *path =
            g_strdup_printf("%s/%" G_GINT64_FORMAT "_%s.pb.gz", node->load->pprof_folder, second,
                            labels_get(profile->labels, "pod"));
        GError *error = NULL;
        g_file_set_contents_full(path, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
                                 G_FILE_SET_CONTENTS_NONE, 0644, &error);
        check(error);
    }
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

static void exchange_until(Node *node, unsigned windows_waiting)
{
    exchange(node, 0);
    while (stream_stats(node->stream).windows_waiting > windows_waiting)
        exchange(node, 100);
}

static void connect_node(Node *node)
{
    GError *error = NULL;
    WebSocketOptions options = {node->load->collector, "/api/v1/agent", .connect_timeout_ms = 60000,
                                .silence_timeout_ms = 300000};
    node->socket = websocket_new(&options, &error);
    if (node->socket)
        websocket_connect(node->socket, &error);
    check(error);
}

static void end_stream(Node *node)
{
    node->stats = stream_stats(node->stream);
    g_clear_pointer(&node->stream, stream_free);
}

static void write_node(void *data, void *unused)
{
    Node *node = data;
    const Load *load = node->load;
    for (int64_t second = load->from; second < load->from + load->seconds;
         second += load->batch_seconds) {
        draw(node, second);
        write_files(node, second);
    }
}

/* As fast as the collector takes it, with all nodes in the same window. */
static void replay_node(void *data, void *unused)
{
    Node *node = data;
    Load *load = node->load;
    stream_connected(node->stream);
    for (int64_t second = load->from; second < load->from + load->seconds;
         second += load->batch_seconds) {
        draw(node, second);
        stream_add(node->stream, second + load->batch_seconds - 1, node->profiles, 0);
        if (second >= load->from + load->away_seconds)
            exchange_until(node, WINDOWS_IN_FLIGHT);
        if (second % WINDOW_SECONDS == 0)
            pthread_barrier_wait(&load->window_done);
    }
    exchange_until(node, 0);
    end_stream(node);
}

static void script_node(void *data, void *unused)
{
    Node *node = data;
    const Load *load = node->load;
    node->script = script_new(node->stream);
    for (int64_t second = load->from; second < load->from + load->seconds; second++) {
        draw(node, second);
        stream_add(node->stream, second, node->profiles, 0);
        script_add(node->script, node->stream, second);
    }
    end_stream(node);
}

static void play_node(void *data, void *unused)
{
    Node *node = data;
    GError *error = NULL;
    script_play(node->script, node->socket, &node->delays, &error);
    check(error);
}

static Node *make_nodes(Load *load, int count)
{
    Node *nodes = g_new0(Node, count);
    for (int i = 0; i < count; i++) {
        guint32 seed[] = {i, load->from % (NS_PER_DAY / NS_PER_SECOND)};
        Node *node = &nodes[i];
        *node = (Node){load, i, g_strdup_printf("node-%d", i),
                       g_rand_new_with_seed_array(seed, G_N_ELEMENTS(seed)), profile_array_new()};
        node->stream = stream_new(&(StreamOptions){node->name});
        for (int pod = 0; pod < load->pods; pod++)
            g_ptr_array_add(node->profiles, make_pod(node, pod));
    }
    return nodes;
}

static void run_nodes(Node *nodes, int count, GFunc run, int threads)
{
    GThreadPool *pool = g_thread_pool_new(run, NULL, threads, TRUE, NULL);
    for (int i = 0; i < count; i++)
        g_thread_pool_push(pool, &nodes[i], NULL);
    g_thread_pool_free(pool, FALSE, TRUE);
}

/* Scripts hold their times, so the start is chosen first, by timing a few that are not used. */
static int64_t choose_start(Load *load)
{
    int threads = (int)g_get_num_processors(), trials = MIN(4 * threads, load->nodes);
    int64_t began = time_now();
    load->from = began / WINDOW_NS * WINDOW_SECONDS;
    run_nodes(make_nodes(load, trials), trials, script_node, threads);
    for (int i = 0; i < load->services; i++)
        load->by_service[i].novel_used = 0;
    int64_t needed = (time_now() - began) * load->nodes / trials;
    int64_t ready = time_now() + needed + needed / 4 + SECONDS_TO_CONNECT * NS_PER_SECOND;
    return (ready / WINDOW_NS + 1) * WINDOW_SECONDS;
}

static void run_load(Load *load, Node *nodes, bool real_time)
{
    int processors = (int)g_get_num_processors();
    if (!load->collector) {
        run_nodes(nodes, load->nodes, write_node, processors);
        return;
    }
    if (real_time)
        run_nodes(nodes, load->nodes, script_node, processors);
    for (int i = 0; i < load->nodes; i++)
        connect_node(&nodes[i]);
    run_nodes(nodes, load->nodes, real_time ? play_node : replay_node, load->nodes);
}

static void load_recordings(Load *load)
{
    unsigned count = g_strv_length(load->recordings);
    double samples = (double)load->nodes * load->rate * load->seconds;
    load->table = stack_table_new();
    load->by_service = g_new(Recording, load->services);
    for (int i = 0; i < load->services; i++) {
        GError *error = NULL;
        int service = load->first_service + i;
        g_autoptr(ProfileFile) file = format_load(load->recordings[service % count], &error);
        check(error);
        g_autofree char *suffix = service ? g_strdup_printf("%d", service) : g_strdup("");
        load->by_service[i] = recording_make(
            profile_file_pick(file, NULL, NULL), load->table, suffix,
            (unsigned)(samples * load->novel_share / load->services), load->novel_before);
    }
}

static void parse_options(Load *load, int argc, char **argv)
{
    const GOptionEntry entries[] = {
        {"collector", 0, 0, G_OPTION_ARG_STRING, &load->collector, "Where to send", "URL"},
        {"pprof", 0, 0, G_OPTION_ARG_FILENAME, &load->pprof_folder, "Or where to write", "DIR"},
        {"nodes", 0, 0, G_OPTION_ARG_INT, &load->nodes, "How many nodes"},
        {"pods", 0, 0, G_OPTION_ARG_INT, &load->pods, "Pods on each node"},
        {"services", 0, 0, G_OPTION_ARG_INT, &load->services, "Services that pods take turns in"},
        {"first-service", 0, 0, G_OPTION_ARG_INT, &load->first_service, "The first one's number"},
        {"rate", 0, 0, G_OPTION_ARG_INT, &load->rate, "Samples a second on each node"},
        {"from", 0, 0, G_OPTION_ARG_INT64, &load->from, "A window's Unix second; else real time"},
        {"seconds", 0, 0, G_OPTION_ARG_INT, &load->seconds, "For how long"},
        {"batch-seconds", 0, 0, G_OPTION_ARG_INT, &load->batch_seconds, "1, or 10 to send less"},
        {"away-seconds", 0, 0, G_OPTION_ARG_INT, &load->away_seconds, "Send nothing at first"},
        {"novel", 0, 0, G_OPTION_ARG_DOUBLE, &load->novel_share, "The share of unseen stacks"},
        {"novel-before", 0, 0, G_OPTION_ARG_INT, &load->novel_before,
         "Those of earlier runs, to avoid"},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &load->recordings, NULL,
         "PROFILE..."},
        {NULL},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_add_main_entries(context, entries, NULL);
    GError *error = NULL;
    if (g_option_context_parse(context, &argc, &argv, &error) &&
        (!load->recordings || !load->collector == !load->pprof_folder))
        fail_with(&error, KILN_ERROR_USAGE, "give recordings, and --collector or --pprof");
    check(error);
}

static void report(const Load *load, const Node *nodes)
{
    json_int_t total = 0, bytes = 0, lost = 0;
    Delays longest = {0};
    for (const Node *node = nodes; node < nodes + load->nodes; node++) {
        total += node->total;
        bytes += (json_int_t)node->stats.bytes_sent;
        lost += (json_int_t)(node->stats.windows_overflowed + node->stats.windows_refused);
        longest.sending = MAX(longest.sending, node->delays.sending);
        longest.acknowledged = MAX(longest.acknowledged, node->delays.acknowledged);
    }
    g_autoptr(json_t) json = json_pack(
        "{s:I, s:I, s:I, s:I, s:f, s:f}", "from", (json_int_t)load->from, "total", total, "bytes",
        bytes, "windows_lost", lost, "longest_wait", (double)longest.acknowledged / NS_PER_SECOND,
        "longest_lag", (double)longest.sending / NS_PER_SECOND);
    json_dumpf(json, stdout, 0);
}

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    Load load = {
        .nodes = 1, .pods = 1, .services = 1, .rate = 49, .seconds = 10, .batch_seconds = 1};
    parse_options(&load, argc, argv);
    load_recordings(&load);
    pthread_barrier_init(&load.window_done, NULL, load.nodes);

    bool real_time = !load.from;
    if (real_time)
        load.from = choose_start(&load);
    Node *nodes = make_nodes(&load, load.nodes);
    run_load(&load, nodes, real_time);
    report(&load, nodes);
    return 0;
}
