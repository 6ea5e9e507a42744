#include "cli/commands/commands.h"
#include "cli/source/load.h"
#include "cli/view/chart.h"
#include "cli/view/view.h"

static int run(const Args *args, GError **error)
{
    g_autoptr(Remote) remote = remote_new(args, NULL);
    g_autoptr(Source) source = source_query_from_operands(args, remote, 1, error);

    /* The collector takes only a whole name, and would plot zeros for any other. */
    g_autoptr(Profile) profile = source ? source_load(source, error) : NULL;
    g_autofree char *function =
        profile ? view_find_function(profile, args_operand(args, 0), error) : NULL;
    if (!function)
        return STATUS_FAILED;

    g_autoptr(GString) path = query_path(source, "history", QUERY_STACKS);
    url_append_query(path, "function", function);
    url_append_query(path, "measure", args_switch(args, "self") ? "self" : "total");
    return status_of(chart_print(source, path, function, error));
}

static const FlagGroup flags = {
    "Flags",
    (const Flag[]){
        {"self", 0, FLAG_SWITCH, NULL, NULL, "Leave out what the function calls"},
        {0},
    },
};

const Command history_command = {
    .name = "history",
    .summary = "Plot one function's cost over time",
    .usage = "FUNCTION [SOURCE]",
    .description = "FUNCTION is a name, or a part that only one name has.\n" QUERY_HELP,
    .examples = "# Since when is it this slow, and in which version?\n"
                "$ history json.Marshal deploy/web --since 7d --by version\n",
    .groups = {&output_flags, &limit_flags, &chart_flags, &flags, PROFILE_FLAGS, REMOTE_FLAGS},
    .min_operands = 1,
    .max_operands = 3,
    .run = run,
};
