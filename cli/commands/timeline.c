#include "cli/commands/commands.h"
#include "cli/view/chart.h"
#include "cli/view/view.h"

static int run(const Args *args, GError **error)
{
    g_autoptr(Remote) remote = remote_new(args, NULL);
    g_autoptr(Source) source = source_query_from_operands(args, remote, 0, error);
    if (!source)
        return STATUS_FAILED;
    g_autoptr(GString) path = query_path(source, "timeline", QUERY_STACKS);
    return status_of(chart_print(source, path, NULL, error));
}

const Command timeline_command = {
    .name = "timeline",
    .summary = "Plot usage over time, split by any label",
    .usage = "[SOURCE]",
    .description =
        "All lines have one scale. \"_\" is idle, and \"·\" was not being profiled.\n" QUERY_HELP,
    .examples = "# When did the CPU go up, and in which pod?\n"
                "$ timeline deploy/web --since 6h --by pod\n"
                "# Every service, hour by hour, for a spreadsheet\n"
                "$ timeline -A --by service --since 7d --step 1h -o csv\n",
    .groups = {&output_flags, &limit_flags, &chart_flags, PROFILE_FLAGS, REMOTE_FLAGS},
    .max_operands = 2,
    .run = run,
};
