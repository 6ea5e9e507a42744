#include "cli/commands/commands.h"
#include "cli/commands/save.h"
#include "cli/source/load.h"
#include "cli/view/view.h"

static int run(const Args *args, GError **error)
{
    g_autoptr(Remote) remote = remote_new(args, NULL);
    g_autoptr(Source) source = source_from_operands(args, remote, 0, error);
    if (!source || !save_check(args, "pprof", error))
        return STATUS_FAILED;
    source->wants_sample_labels = true;
    g_autoptr(Profile) profile = source_load_and_warn(source, error);
    if (!profile)
        return STATUS_FAILED;

    g_autofree char *title = source_title(source, profile);
    OutputOptions options = {.title = title, .tree.by = view_granularity(args)};
    return status_of(save_profile(args, "pprof", profile, &options, error));
}

const Command export_command = {
    .name = "export",
    .summary = "Write a profile for other tools, or convert a file",
    .usage = "[SOURCE]",
    .description = SOURCE_HELP "\nWith no --out, it writes to standard output.",
    .examples = "# For go tool pprof, or go build -pgo\n"
                "$ export deploy/web --since 1h --out web.pb.gz\n"
                "# Folded stacks, into a pipe\n"
                "$ export deploy/web --format folded | grep json\n"
                "# Convert a Java recording\n"
                "$ export app.jfr --out app.speedscope.json\n",
    .groups = {&save_flags, &by_flags, PROFILE_FLAGS, REMOTE_FLAGS},
    .max_operands = 2,
    .run = run,
};
