#include <locale.h>
#include <signal.h>
#include <stdio.h>

#include "controller/controller.h"
#include "controller/hooks.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/net/server/http_server.h"

#define SUMMARY                                                                                    \
    "Marks the pods that ProfilingPolicies and ProfileCaptures select, for the agents.\n\n"        \
    "Commands, which the Helm chart's hooks run:\n"                                                \
    "  apply-crds FILE...  Create or update the CRD in each YAML file\n"                           \
    "  unmark              Once no controller runs, remove Kiln's label and annotation from "      \
    "every pod"

typedef struct {
    char *kubeconfig;
    char *context;
    char *namespace;
    char *listen;
    char *cluster;
    char **included;
    char **excluded;
    int max_frequency;
    int writes_per_second;
    gboolean no_label;
    gboolean verbose;
    gboolean version;
    char **command;
} Options;

static void options_clear(Options *options)
{
    g_free(options->kubeconfig);
    g_free(options->context);
    g_free(options->namespace);
    g_free(options->listen);
    g_free(options->cluster);
    g_strfreev(options->included);
    g_strfreev(options->excluded);
    g_strfreev(options->command);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* Turns repeated, comma-separated values into one name an item. */
static bool split_namespaces(char ***values, GError **error)
{
    g_autofree char *joined = *values ? g_strjoinv(",", *values) : g_strdup("");
    g_auto(GStrv) words = g_strsplit_set(joined, ", \t\r\n", -1);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (char **word = words; *word; word++) {
        if ((*word)[strspn(*word, G_CSET_a_2_z G_CSET_DIGITS "-")])
            return fail_with(error, KILN_ERROR_USAGE,
                             "\"%s\" is not a namespace's name; patterns are not supported", *word);
        if (**word)
            g_strv_builder_add(names, *word);
    }
    g_strfreev(*values);
    *values = g_strv_builder_end(names);
    return true;
}

static bool parse_options(Options *options, int argc, char **argv, GError **error)
{
    const GOptionEntry entries[] = {
        {"namespace", 'n', 0, G_OPTION_ARG_STRING, &options->namespace,
         "Kiln's own namespace (default: the pod's or the context's)", "NAME"},
        {"listen", 0, 0, G_OPTION_ARG_STRING, &options->listen,
         "Serve /healthz, /readyz and /metrics here", "HOST:PORT"},
        {"cluster-name", 0, 0, G_OPTION_ARG_FILENAME, &options->cluster,
         "The `cluster` label of every profile", "NAME"},
        {"max-frequency", 0, 0, G_OPTION_ARG_INT, &options->max_frequency,
         "The highest rate that a policy or a capture gets (default: 999)", "HZ"},
        {"include-namespaces", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options->included,
         "Profile only these namespaces", "A,B"},
        {"exclude-namespaces", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options->excluded,
         "Never profile these namespaces, even if included", "A,B"},
        {"no-label", 0, 0, G_OPTION_ARG_NONE, &options->no_label,
         "Write only the annotation kiln.dev/target, and leave pods' labels alone"},
        {"api-qps", 0, 0, G_OPTION_ARG_INT, &options->writes_per_second,
         "The most writes a second to the API server (default: 100)", "N"},
        {"kubeconfig", 0, 0, G_OPTION_ARG_FILENAME, &options->kubeconfig,
         "For running outside the cluster", "FILE"},
        {"context", 0, 0, G_OPTION_ARG_FILENAME, &options->context, "The kubeconfig's context",
         "NAME"},
        {"verbose", 'v', 0, G_OPTION_ARG_NONE, &options->verbose, "Log every write"},
        {"version", 0, 0, G_OPTION_ARG_NONE, &options->version, "Print the version"},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->command, NULL,
         "[COMMAND]"},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, SUMMARY);
    g_option_context_add_main_entries(context, entries, NULL);
    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse(context, &argc, &argv, &cause))
        return fail_with(error, KILN_ERROR_USAGE, "%s; see --help", cause->message);
    if (options->max_frequency < 1 || options->writes_per_second < 1)
        return fail_with(error, KILN_ERROR_USAGE, "--max-frequency and --api-qps must be above 0");
    return split_namespaces(&options->included, error) &&
           split_namespaces(&options->excluded, error);
}

static const char *kiln_namespace(const Options *options, const KubeClient *client)
{
    return options->namespace ?: kube_config_namespace(kube_client_config(client));
}

static bool serve(const Options *options, KubeClient *client, GError **error)
{
    Settings settings = {
        .namespace = kiln_namespace(options, client),
        .cluster = options->cluster && *options->cluster ? options->cluster : NULL,
        .max_frequency = options->max_frequency,
        .no_label = options->no_label,
        .included = (const char *const *)options->included,
        .excluded = (const char *const *)options->excluded,
    };
    g_autoptr(Controller) controller =
        controller_new(client, &settings, options->writes_per_second);
    Probes probes = {controller_is_ready, controller_write_metrics, controller};
    g_autoptr(HttpServer) server = NULL;
    if (options->listen && !(server = http_server_start_probes(options->listen, probes, error)))
        return false;
    g_message("kiln-controller " KILN_VERSION " in the namespace %s of %s", settings.namespace,
              kube_config_server(kube_client_config(client)));
    return controller_run(controller, error);
}

static bool run(const Options *options, GError **error)
{
    char **command = options->command;
    bool unmark = command && g_str_equal(command[0], "unmark") && !command[1];
    bool apply = command && g_str_equal(command[0], "apply-crds") && command[1];
    if (command && !unmark && !apply)
        return fail_with(error, KILN_ERROR_USAGE,
                         "expected no command, `unmark` or `apply-crds FILE...`; see --help");
    g_autoptr(KubeClient) client = kube_client_open(options->kubeconfig, options->context, error);
    if (!client)
        return false;
    if (!command)
        return serve(options, client, error);
    if (unmark)
        return hook_unmark(client, kiln_namespace(options, client), options->writes_per_second,
                           error);
    for (char **file = command + 1; *file; file++)
        if (!hook_apply_crd(client, *file, error))
            return false;
    return true;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    signal(SIGPIPE, SIG_IGN);
    g_auto(Options) options = {.max_frequency = 999, .writes_per_second = 100};
    g_autoptr(GError) error = NULL;
    if (parse_options(&options, argc, argv, &error)) {
        log_init(options.verbose);
        if (options.version)
            puts("kiln-controller " KILN_VERSION);
        if (options.version || run(&options, &error))
            return 0;
    }
    g_autofree char *message = text_printable(error->message);
    fprintf(stderr, "error: %s\n", message);
    return error->code == KILN_ERROR_USAGE ? 2 : 1;
}
