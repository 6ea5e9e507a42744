#include "cli/commands/commands.h"
#include "cli/source/load.h"
#include "cli/view/ranking.h"
#include "cli/view/top_table.h"

static bool print_functions(Source *source, GError **error)
{
    const Args *args = source->args;
    g_autoptr(Profile) profile = source_load_and_warn(source, error);
    if (!profile)
        return false;
    g_autoptr(Top) top = top_new(profile, view_granularity(args));
    if (g_str_equal(args_text(args, "sort"), "total"))
        top_sort_by_total(top);

    if (print_format(args) == PRINT_JSON && !source_types(source, error))
        return false;
    g_autofree char *subject = source_describe(source);
    top_table_output(args, profile, top, subject, source->types);
    return true;
}

static int run(const Args *args, GError **error)
{
    g_autoptr(Remote) remote = remote_new(args, NULL);
    g_autoptr(Source) source = source_from_operands(args, remote, 0, error);
    if (!source)
        return STATUS_FAILED;
    const char *by = args_text(args, "by");
    if (g_str_equal(by, "function") || g_str_equal(by, "line"))
        return status_of(print_functions(source, error));
    return status_of(ranking_print(source, by, error));
}

static const FlagGroup flags = {
    "Flags",
    (const Flag[]){
        {"by", 0, FLAG_TEXT, "function|line|LABEL", "function", "What to rank"},
        {0},
    },
};

const Command top_command = {
    .name = "top",
    .summary = "Rank functions by cost; or services, pods or any other label",
    .usage = "[SOURCE]",
    .description =
        "SELF is what a function costs itself, and TOTAL adds what it calls.\n" SOURCE_HELP,
    .examples = "# Where does a Deployment spend its CPU?\n"
                "$ top deploy/web\n"
                "# Which services cost the most?\n"
                "$ top -A --by service --since 24h\n"
                "# Is one replica unlike the others?\n"
                "$ top deploy/web --by pod\n"
                "# The lines that allocate, straight from a Go program\n"
                "$ top http://localhost:6060/debug/pprof/heap --type alloc_space --by line\n",
    .groups = {&output_flags, &limit_flags, &flags, &sort_flags, PROFILE_FLAGS, REMOTE_FLAGS},
    .max_operands = 2,
    .run = run,
};
