#include "cli/commands/commands.h"
#include "cli/frame/output.h"
#include "cli/frame/report.h"
#include "cli/frame/table.h"
#include "cli/remote/remote.h"

static void print(const Args *args, const char *collector)
{
    if (print_format(args) == PRINT_JSON) {
        g_autoptr(json_t) versions =
            json_pack("{s:s, s:s*}", "client", KILN_VERSION, "collector", collector);
        output_json(versions);
    } else if (print_format(args) == PRINT_CSV) {
        g_autoptr(Table) table = table_new("client,collector");
        table_text(table, KILN_VERSION);
        table_text(table, collector);
        table_print_csv(table);
    } else {
        output_line("Client version: %s", KILN_VERSION);
        if (collector)
            output_line("Collector version: %s", collector);
    }
}

static int run(const Args *args, GError **error)
{
    g_autoptr(Remote) remote = remote_new(args, NULL);
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) status = NULL;
    if (!args_switch(args, "client") && (remote_is_direct(remote) || remote_kube(remote, NULL)))
        status = remote_request_json(remote, "/api/v1/status", NULL, &cause);
    print(args, json_string_at(status, "version"));

    /* The plugin is of use with no collector, so only one that was asked for has to answer. */
    if (cause && args_given(args, "collector"))
        g_propagate_error(error, g_steal_pointer(&cause));
    else if (cause)
        report_warning("%s", cause->message);
    return STATUS_DONE;
}

static const FlagGroup flags = {
    "Flags",
    (const Flag[]){
        {"client", 0, FLAG_SWITCH, NULL, NULL, "Do not ask the collector"},
        {0},
    },
};

const Command version_command = {
    .name = "version",
    .summary = "Print the versions of the plugin and the collector",
    .examples = "# Both\n"
                "$ version\n"
                "# Only the plugin's\n"
                "$ version --client\n",
    .groups = {&flags, &output_flags, REMOTE_FLAGS},
    .run = run,
};
