#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/frame/interrupt.h"
#include "cli/frame/output.h"
#include "cli/frame/report.h"
#include "cli/ui/proxy.h"

#ifdef __APPLE__
#define OPENER "open"
#else
#define OPENER "xdg-open"
#endif

static void open_in_browser(const char *url)
{
    const char *browser = g_getenv("BROWSER");
    const char *command[] = {browser && *browser ? browser : OPENER, url, NULL};
    GSpawnFlags flags =
        G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL;
    if (!g_spawn_async(NULL, (char **)command, NULL, flags, NULL, NULL, NULL, NULL))
        report_note("Open that address in a browser.");
}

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

    g_autofree char *url = g_strdup_printf("http://%s/", proxy_address(proxy));
    output_line("Kiln is at %s until Ctrl-C.", url);
    fflush(stdout);
    if (!args_switch(args, "no-browser"))
        open_in_browser(url);
    while (cancel_sleep(interrupt, 60000))
        continue;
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
        "collector with your token, which it renews. BROWSER names the program to open it with.",
    .examples = "# With the current context\n"
                "$ ui\n"
                "# On a fixed port, as a team's account\n"
                "$ ui --port 8080 --service-account shop/kiln-team-shop\n",
    .groups = {&flags, REMOTE_FLAGS},
    .run = run,
};
