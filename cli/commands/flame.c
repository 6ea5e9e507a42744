#include "cli/commands/commands.h"
#include "cli/commands/save.h"
#include "cli/source/load.h"
#include "cli/view/view.h"

static int run(const Args *args, GError **error)
{
    g_autoptr(Remote) remote = remote_new(args, NULL);
    g_autoptr(Source) source = source_from_operands(args, remote, 0, error);
    if (!source || !save_check(args, "svg", error))
        return STATUS_FAILED;
    g_autoptr(Profile) profile = source_load_and_warn(source, error);
    if (!profile)
        return STATUS_FAILED;

    g_autofree char *title = source_title(source, profile);
    g_autofree char *function = NULL;
    OutputOptions options = {.title = title, .tree.max_nodes = args_number(args, "max-nodes")};
    return status_of(view_tree_options(args, profile, &options.tree, &function, error) &&
                     save_profile(args, "svg", profile, &options, error));
}

static const FlagGroup flags = {
    "Flags",
    (const Flag[]){
        {"max-nodes", 0, FLAG_NUMBER, "N", G_STRINGIFY(DEFAULT_MAX_NODES),
         "Draw only the N heaviest frames; 0 is all"},
        {0},
    },
};

const Command flame_command = {
    .name = "flame",
    .summary = "Draw a flame graph",
    .usage = "[SOURCE]",
    .description = SOURCE_HELP "\nWith no --out, it writes SVG to standard output.",
    .examples = "# The last five minutes of a service\n"
                "$ flame '{service=\"web\"}' --since 5m --out web.html\n"
                "# One handler, without the runtime's frames\n"
                "$ flame deploy/web --show-from handleCheckout --hide-frames runtime. --out c.svg\n"
                "# Allocations in a Go heap profile\n"
                "$ flame heap.pb.gz --type alloc_space --out heap.svg\n",
    .groups = {&save_flags, &by_flags, &shape_flags, &flags, PROFILE_FLAGS, REMOTE_FLAGS},
    .max_operands = 2,
    .run = run,
};
