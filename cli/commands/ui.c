#include "cli/commands/commands.h"
#include "cli/frame/interrupt.h"
#include "cli/frame/output.h"
#include "cli/frame/report.h"
#include "cli/ui/launch.h"
#include "cli/ui/proxy.h"

#define POLL_MS 500

static int run(const Args *args, GError **error)
{
    if (args_number(args, "port") > G_MAXUINT16)
        return status_of(fail_with(error, KILN_ERROR_USAGE, "--port is at most %d", G_MAXUINT16));
    const Cancel *interrupt = interrupt_catch();
    g_autoptr(Upstream) upstream = upstream_new(args, interrupt, error);
    g_autoptr(Proxy) proxy =
        upstream ? proxy_start(upstream, args_number(args, "port"), error) : NULL;
    if (!proxy)
        return STATUS_FAILED;

    g_autofree char *link = proxy_link(proxy);
    output_line("Kiln is at %s until Ctrl-C.", link);
    fflush(stdout);
    g_autoptr(GError) cause = NULL;
    g_autoptr(Launch) launch =
        args_switch(args, "no-browser") ? NULL : launch_browser(link, &cause);
    if (cause)
        report_note("Open that address in a browser.");
    while (cancel_sleep(interrupt, launch ? POLL_MS : 60000))
        if (proxy_was_used(proxy))
            g_clear_pointer(&launch, launch_free);
    return STATUS_DONE;
}

static const FlagGroup flags = {
    "Flags",
    (const Flag[]){
        {"port", 0, FLAG_NUMBER, "N", G_STRINGIFY(PROXY_DEFAULT_PORT),
         "The port on 127.0.0.1; another is taken if the default is busy"},
        {"no-browser", 0, FLAG_SWITCH, NULL, NULL, "Only print the address"},
        {0},
    },
};

const Command ui_command = {
    .name = "ui",
    .summary = "Open the web UI",
    .description =
        "Serves the UI on this machine's loopback address, and passes its requests to the\n"
        "collector with your token, which it renews. Only a browser that was given the printed\n"
        "address may use it, so keep that to yourself. BROWSER names the program to open it with.",
    .examples = "# With the current context\n"
                "$ ui\n"
                "# On a fixed port, as a team's account\n"
                "$ ui --port 8080 --service-account shop/kiln-team-shop\n",
    .groups = {&flags, REMOTE_FLAGS},
    .run = run,
};
