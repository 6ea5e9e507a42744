/* kiln-agent. */
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "agent/daemon.h"
#include "agent/probe.h"
#include "agent/record.h"
#include "agent/symbols/child/parser_child.h"
#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

static int report(const GError *error)
{
    bool usage = error->code == KILN_ERROR_USAGE;
    g_autofree char *text = text_printable(error->message);
    fprintf(stderr, "error: %s%s\n", text, usage ? "; see kiln-agent --help" : "");
    return usage ? 2 : 1;
}

/* The sampler holds a descriptor for each binary, and for each CPU of each target's timers. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

int main(int argc, char **argv)
{
    parser_child_run(argc, argv);

    setlocale(LC_CTYPE, "C.UTF-8"); /* GLib's help text is not ASCII */
    g_autoptr(GError) error = NULL;
    g_autoptr(AgentOptions) options = agent_options_parse(argv, &error);
    if (!options)
        return report(error);
    if (options->version) {
        printf("kiln-agent %s\n", KILN_VERSION);
        return 0;
    }

    log_init(options->verbose);
    raise_descriptor_limit();
    signal(SIGPIPE, SIG_IGN);
    if (options->probe)
        return probe_run(options) ? 0 : 1;
    if (options->record)
        return record_serve(options) ? 0 : 1;
    return daemon_run(options, &error) ? 0 : report(error);
}
