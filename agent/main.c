/* kiln-agent. */
#include <locale.h>
#include <signal.h>
#include <stdio.h>

#include "agent/daemon.h"
#include "agent/privileges.h"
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
    privileges_raise_limits();
    signal(SIGPIPE, SIG_IGN);
    if (options->record)
        return record_serve(options) ? 0 : 1;
    if (!privileges_drop(options->drop_sys_admin, &error))
        return report(error);
    if (options->probe)
        return probe_run(options) ? 0 : 1;
    return daemon_run(options, &error) ? 0 : report(error);
}
