#include "cli/commands/commands.h"
#include "cli/frame/out_file.h"
#include "cli/frame/report.h"
#include "cli/source/load.h"
#include "cli/view/diff_table.h"
#include "lib/formats/format.h"
#include "lib/profile/view_json.h"

static bool has_base_range(const Args *args)
{
    return args_given(args, "base-from") || args_given(args, "base-to");
}

/* Given one end, the base is as long as the new side. */
static bool set_base_range(Source *base, const Source *source, GError **error)
{
    const char *from = args_text(base->args, "base-from"), *to = args_text(base->args, "base-to");
    int64_t length = range_length(&source->range);
    if (!length)
        length = args_duration(base->args, "since");
    return to ? range_init(&base->range, from, to, length, "base-", error)
              : range_init_after(&base->range, from, length, "base-", error);
}

static bool set_sides(Source *base, Source *source, GError **error)
{
    const Args *args = base->args;
    bool previous = args_switch(args, "previous");
    if (args_count(args) == 1 && !previous && !has_base_range(args)) {
        fail_with(error, KILN_ERROR_USAGE, "nothing to compare %s with", source->text);
        error_hint(error, "give BASE and NEW, or add --previous, or --base-from and --base-to");
        return false;
    }
    if (previous && (args_count(args) > 1 || base->kind != SOURCE_QUERY))
        return fail_with(error, KILN_ERROR_USAGE,
                         "--previous takes one workload, as in: diff deploy/web --previous");
    if (has_base_range(args) && base->kind != SOURCE_QUERY)
        return fail_with(error, KILN_ERROR_USAGE,
                         "--base-from and --base-to need a resource or a selector as the base");
    if (g_str_equal(base->text, "-") && g_str_equal(source->text, "-"))
        return fail_with(error, KILN_ERROR_USAGE, "only one side can be standard input");

    if (previous) {
        base->revision = "previous";
        source->revision = "current";
    }
    return !has_base_range(args) || set_base_range(base, source, error);
}

static bool pick_format(const char *path, OutputFormat *format, GError **error)
{
    *format = OUTPUT_SVG;
    if (g_str_equal(path, "-") ||
        (output_format_for_path(path, format, NULL) && output_format_shows_diff(*format)))
        return true;
    return fail_with(
        error, KILN_ERROR_USAGE,
        "--out takes a name that ends in .html or .svg; for a table, use -o json or -o csv");
}

static bool check_out(const Args *args, GError **error)
{
    const char *path = args_text(args, "out");
    OutputFormat format;
    return !path || (pick_format(path, &format, error) && out_file_check(path, error));
}

static bool save(const Args *args, const Diff *diff, const Source *base, const Source *source,
                 GError **error)
{
    g_autofree char *base_title = source_title(base, diff->base);
    g_autofree char *new_title = source_title(source, diff->profile);
    g_autofree char *title = g_strdup_printf("%s, against %s", new_title, base_title);
    OutputOptions options = {title, {.by = view_granularity(args), .max_nodes = DEFAULT_MAX_NODES}};
    const char *path = args_text(args, "out");
    OutputFormat format;
    if (!pick_format(path, &format, error))
        return false;
    g_autoptr(GBytes) file = format_encode_diff(diff, format, &options);
    if (!out_file_write(path, g_bytes_get_data(file, NULL), g_bytes_get_size(file), error))
        return false;
    if (!g_str_equal(path, "-"))
        report_note("Wrote %s", path);
    return true;
}

/* A revision's range is the collector's choice, so it is shown as it came out. */
static char *describe(const Source *source, const Profile *profile)
{
    return source->revision ? source_title(source, profile) : source_describe(source);
}

static void print(const Args *args, const Diff *diff, const Source *base, const Source *source)
{
    unsigned limit = view_limit(args, DEFAULT_ROWS);
    if (print_format(args) == PRINT_JSON) {
        g_autoptr(json_t) view = diff_json(diff, limit);
        output_json(view);
    } else if (print_format(args) == PRINT_CSV) {
        diff_table_print_csv(diff, limit);
    } else {
        g_autofree char *base_subject = describe(base, diff->base);
        g_autofree char *subject = describe(source, diff->profile);
        diff_table_print(diff, base_subject, subject, limit);
    }
}

static int compare(Source *base, Source *source, GError **error)
{
    const Args *args = base->args;
    g_autoptr(Profile) profile = source_load(source, error);
    if (!profile)
        return STATUS_FAILED;
    /* Two files of one kind have the same default type; a file and a query may not. */
    if (base->kind == SOURCE_QUERY)
        base->type = profile->type.name;
    g_autoptr(Profile) base_profile = source_load(base, error);
    Normalize normalize;
    if (!base_profile || !normalize_parse(args_text(args, "normalize"), &normalize, error))
        return STATUS_FAILED;

    /* Two runs of a benchmark do the same work, however long they take. */
    if (!args_given(args, "normalize") && base->kind == SOURCE_FILE && source->kind == SOURCE_FILE)
        normalize = NORMALIZE_TOTAL;
    g_autoptr(Diff) diff =
        diff_new(base_profile, profile, normalize, view_granularity(args), error);
    if (!diff)
        return STATUS_FAILED;

    for (unsigned i = 0; i < diff->warnings->len; i++)
        report_warning("%s", (const char *)diff->warnings->pdata[i]);
    if (g_strcmp0(args_text(args, "out"), "-") != 0)
        print(args, diff, base, source);
    return status_of(!args_given(args, "out") || save(args, diff, base, source, error));
}

static int run(const Args *args, GError **error)
{
    g_autoptr(Remote) remote = remote_new(args, NULL);
    g_autoptr(Source) base = source_new(args, remote, args_operand(args, 0), error);
    g_autoptr(Source) source =
        base ? source_new(args, remote, args_operand(args, args_count(args) - 1), error) : NULL;
    if (!source || !set_sides(base, source, error) || !check_out(args, error))
        return STATUS_FAILED;
    if (has_base_range(args) || source->kind != SOURCE_QUERY)
        range_echo(&base->range, "Base range");
    range_echo(&source->range, "Range");
    return compare(base, source, error);
}

static const FlagGroup flags = {
    "Flags",
    (const Flag[]){
        {"previous", 0, FLAG_SWITCH, NULL, NULL, "Compare a workload with its last revision"},
        {"base-from", 0, FLAG_TEXT, "TIME", NULL, "The start of the base, if it is another time"},
        {"base-to", 0, FLAG_TEXT, "TIME", NULL, "The end of the base"},
        {"normalize", 0, FLAG_CHOICE, "pod|total|share", "pod", "What to divide each side by"},
        {"out", 0, FLAG_PATH, "FILE", NULL,
         "Also draw a differential flame graph, to .html or .svg"},
        {0},
    },
};

const Command diff_command = {
    .name = "diff",
    .summary = "Compare two profiles, releases or times, ranked by change",
    .usage = "BASE [NEW]",
    .description =
        "BASE and NEW are each a resource, a selector, a file, - for standard input, or a URL.\n"
        "--normalize pod divides each side by how long its pods ran, so that one canary compares\n"
        "with nine replicas. \"share\" divides by the side's total. \"total\" divides by nothing,\n"
        "and is the default for two files.",
    .examples = "# What did the last release change?\n"
                "$ diff deploy/web --previous\n"
                "# A canary against the rest\n"
                "$ diff deploy/web deploy/web-canary\n"
                "# The last hour against the same hour yesterday\n"
                "$ diff deploy/web --since 1h --base-to now-24h\n"
                "# Two files, with a picture\n"
                "$ diff before.pb.gz after.pb.gz --out diff.html\n",
    .groups = {&output_flags, &limit_flags, &flags, &by_flags, PROFILE_FLAGS, REMOTE_FLAGS},
    .min_operands = 1,
    .max_operands = 2,
    .run = run,
};
