#include "agent/options.h"

#include "lib/base/error.h"
#include "lib/kube/target.h"

#define DEFAULT_MAX_FREQUENCY 999
#define DEFAULT_CGROUP_ROOT "/sys/fs/cgroup"

static const char summary[] =
    "Samples the pods on one node that Kiln's controller has marked, and streams their profiles\n"
    "to the collector. To profile a command or a process with no cluster, use `kiln record`.";

static const char description[] =
    "It needs the node's PID namespace and the capabilities BPF, PERFMON, SYS_PTRACE,\n"
    "DAC_READ_SEARCH, CHECKPOINT_RESTORE and SYSLOG. Some nodes also need SYS_ADMIN or\n"
    "SYS_RESOURCE, which it gives up as it starts.\n"
    "\n"
    "Example:\n"
    "  kiln-agent --node worker-1 --collector http://kiln-collector.kiln:7070 --listen :7071\n";

static bool read_flags(AgentOptions *options, char ***words, GError **error)
{
    const GOptionEntry entries[] = {
        {"node", 0, 0, G_OPTION_ARG_FILENAME, &options->node, "This node's name (required)",
         "NAME"},
        {"collector", 0, 0, G_OPTION_ARG_FILENAME, &options->collector,
         "The collector's http or https address; a path is kept as a prefix (required)", "URL"},
        {"token-file", 0, 0, G_OPTION_ARG_FILENAME, &options->token_file,
         "The token for the collector, read for each connection", "FILE"},
        {"ca-file", 0, 0, G_OPTION_ARG_FILENAME, &options->ca_file,
         "Trust this authority, not the system's; read for each connection", "FILE"},
        {"kubeconfig", 0, 0, G_OPTION_ARG_FILENAME, &options->kubeconfig,
         "Use this in place of the pod's account; it must list and watch pods", "FILE"},
        {"listen", 0, 0, G_OPTION_ARG_FILENAME, &options->listen,
         "Serve /healthz, /readyz and /metrics here", "HOST:PORT"},
        {"cgroup-root", 0, 0, G_OPTION_ARG_FILENAME, &options->cgroup_root,
         "Where the node's cgroups are mounted; read-only is enough (" DEFAULT_CGROUP_ROOT ")",
         "DIR"},
        {"frequency", 0, 0, G_OPTION_ARG_INT, &options->frequency,
         "The base timer's rate; pods at this rate cost least (" G_STRINGIFY(
             TARGET_DEFAULT_FREQUENCY) ")",
         "HZ"},
        {"max-frequency", 0, 0, G_OPTION_ARG_INT, &options->max_frequency,
         "No policy, capture or annotation samples faster (" G_STRINGIFY(DEFAULT_MAX_FREQUENCY) ")",
         "HZ"},
        {"profile-node", 0, 0, G_OPTION_ARG_NONE, &options->profile_node,
         "Also sample all that runs outside pods, by unit, at the base rate"},
        {"cluster-name", 0, 0, G_OPTION_ARG_FILENAME, &options->cluster,
         "The `cluster` label of those profiles", "NAME"},
        {"frame-pointers", 0, 0, G_OPTION_ARG_NONE, &options->frame_pointers,
         "Unwind by frame pointers only"},
        {"allow-freezing-kernel", 0, 0, G_OPTION_ARG_NONE, &options->allow_freezing_kernel,
         "Read user stacks even on a kernel that this can freeze"},
        {"drop-sys-admin", 0, 0, G_OPTION_ARG_NONE, &options->drop_sys_admin,
         "Give up SYS_ADMIN even where it stands in for a missing capability"},
        {"debuginfod-urls", 0, 0, G_OPTION_ARG_FILENAME, &options->debuginfod_urls,
         "Fetch debug files from these servers, separated by spaces", "URLS"},
        {"record", 0, 0, G_OPTION_ARG_NONE, &options->record,
         "Serve `kiln record` on standard input and output"},
        {"probe", 0, 0, G_OPTION_ARG_NONE, &options->probe,
         "Try each feature on this node, and print what works as JSON; fails if it cannot sample"},
        {"verbose", 0, 0, G_OPTION_ARG_NONE, &options->verbose,
         "Log each cgroup as it is picked up"},
        {"version", 0, 0, G_OPTION_ARG_NONE, &options->version, "Print the version"},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new("--node NAME --collector URL");
    g_option_context_set_summary(context, summary);
    g_option_context_set_description(context, description);
    g_option_context_add_main_entries(context, entries, NULL);

    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse_strv(context, words, &cause))
        return fail_with(error, KILN_ERROR_USAGE, "%s", cause->message);
    return !(*words)[1] ||
           fail_with(error, KILN_ERROR_USAGE, "unexpected argument '%s'", (*words)[1]);
}

bool agent_options_check_rate(const char *flag, int rate, GError **error)
{
    return (rate >= 1 && rate <= SAMPLER_MAX_FREQUENCY) ||
           fail_with(error, KILN_ERROR_USAGE, "%s is %d, and must be from 1 to %d", flag, rate,
                     SAMPLER_MAX_FREQUENCY);
}

static bool require(const char *flag, const char *value, GError **error)
{
    return (value && *value) || fail_with(error, KILN_ERROR_USAGE, "%s is required", flag);
}

AgentOptions *agent_options_parse(char *const *argv, GError **error)
{
    g_autoptr(AgentOptions) options = g_new0(AgentOptions, 1);
    options->frequency = TARGET_DEFAULT_FREQUENCY;
    options->max_frequency = DEFAULT_MAX_FREQUENCY;
    g_auto(GStrv) words = g_strdupv((char **)argv);
    if (!read_flags(options, &words, error) ||
        !agent_options_check_rate("--frequency", options->frequency, error) ||
        !agent_options_check_rate("--max-frequency", options->max_frequency, error))
        return NULL;
    if (!options->record && !options->probe && !options->version &&
        (!require("--node", options->node, error) ||
         !require("--collector", options->collector, error)))
        return NULL;

    options->frequency = MIN(options->frequency, options->max_frequency);
    if (!options->cgroup_root)
        options->cgroup_root = g_strdup(DEFAULT_CGROUP_ROOT);
    return g_steal_pointer(&options);
}

void agent_options_free(AgentOptions *options)
{
    if (!options)
        return;
    g_free(options->node);
    g_free(options->cluster);
    g_free(options->collector);
    g_free(options->token_file);
    g_free(options->ca_file);
    g_free(options->kubeconfig);
    g_free(options->listen);
    g_free(options->cgroup_root);
    g_free(options->debuginfod_urls);
    g_free(options);
}

SamplerOptions agent_options_for_sampler(const AgentOptions *options, unsigned frequency)
{
    return (SamplerOptions){
        .frequency = frequency,
        .frame_pointers_only = options->frame_pointers,
        .allow_freezing_kernel = options->allow_freezing_kernel,
        .debuginfod_urls = options->debuginfod_urls,
        .gather_stragglers = true,
    };
}
