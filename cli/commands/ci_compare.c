#include "cli/ci/comparison.h"
#include "cli/ci/runs.h"
#include "cli/commands/commands.h"
#include "cli/frame/out_file.h"
#include "cli/frame/report.h"
#include "cli/view/view.h"
#include "lib/profile/units.h"

#define SHOWN_ROWS 10

/* The form that a file's name asks for, or NULL. */
static const char *form_of(const char *path)
{
    static const char *const FORMS[][2] = {
        {".md", "markdown"}, {".json", "json"}, {".txt", "table"},
        {".html", "html"},   {".svg", "svg"},
    };
    g_autofree char *lower = g_ascii_strdown(path, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(FORMS); i++)
        if (g_str_has_suffix(lower, FORMS[i][0]))
            return FORMS[i][1];
    return NULL;
}

static bool check_outs(const Args *args, GError **error)
{
    for (const char *const *path = args_list(args, "out"); *path; path++) {
        if (!form_of(*path))
            return fail_with(error, KILN_ERROR_USAGE,
                             "--out takes a name that ends in .md, .json, .txt, .html or .svg");
        if (!out_file_check(*path, error))
            return false;
    }
    return true;
}

/* With no --limit, a table still has every row that did not simply pass. */
static unsigned row_limit(const Args *args, const Gate *gate)
{
    unsigned notable = 0;
    while (notable < gate->findings->len &&
           g_array_index(gate->findings, Finding, notable).verdict != VERDICT_PASS)
        notable++;
    return args_given(args, "limit") ? (unsigned)args_number(args, "limit")
                                     : CLAMP(notable, SHOWN_ROWS, 10 * SHOWN_ROWS);
}

static bool write_form(const Args *args, const Comparison *comparison, const char *form,
                       const char *path, GError **error)
{
    OutputFormat picture;
    if (output_format_parse(form, &picture, NULL)) {
        g_autoptr(GBytes) file = comparison_draw(comparison, picture, error);
        return file &&
               out_file_write(path, g_bytes_get_data(file, NULL), g_bytes_get_size(file), error);
    }
    g_autoptr(GString) text = g_string_new(NULL);
    if (g_str_equal(form, "json"))
        comparison_write_json(comparison, args_number(args, "limit"), text);
    else if (g_str_equal(form, "markdown"))
        comparison_write_markdown(comparison, row_limit(args, comparison->gate), text);
    else
        comparison_write_table(comparison, row_limit(args, comparison->gate), text);
    return out_file_write(path, text->str, text->len, error);
}

static bool check_unit(const Side *side, const char *unit, GError **error)
{
    for (unsigned i = 0; i < side->runs->len; i++) {
        ProfileType type = ((Profile *)side->runs->pdata[i])->type;
        double factor;
        if (!g_str_equal(unit_base(type.unit, &factor), unit))
            return fail_with(error, KILN_ERROR_FAILED, "%s has %s in %s, and other runs in %s",
                             side->name, type.name, type.unit, unit);
    }
    return true;
}

static void add_warnings(const Args *args, GPtrArray *warnings, const char *title, const Side *side)
{
    g_autoptr(Profile) all = profile_new(PROFILE_TYPE_CPU, NULL);
    for (unsigned i = 0; i < side->warnings->len; i++)
        profile_warn(all, "%s", (const char *)side->warnings->pdata[i]);
    g_autofree char *spread = profiles_describe_spread(side->runs);
    if (spread)
        profile_warn(all, "%s", spread);
    for (unsigned i = 0; i < side->runs->len; i++) {
        const Profile *run = side->runs->pdata[i];
        for (unsigned j = 0; j < run->warnings->len; j++)
            profile_warn(all, "%s", (const char *)run->warnings->pdata[j]);
        if (args_given(args, "process") && run->samples->len &&
            !*stack_table_label(run->table, profile_samples(run)->labels, "process"))
            profile_warn(all, "its samples name no process, so --process keeps them all");
    }
    for (unsigned i = 0; i < all->warnings->len; i++)
        g_ptr_array_add(warnings, g_strconcat(title, ": ", all->warnings->pdata[i], NULL));
}

/* As when a selector finds the runs that the job has just uploaded. */
static bool share_a_run(const Side *base, const Side *side)
{
    for (unsigned i = 0; i < base->runs->len; i++) {
        for (unsigned j = 0; j < side->runs->len; j++) {
            const Profile *left = base->runs->pdata[i], *right = side->runs->pdata[j];
            if (left->from && left->from == right->from &&
                profile_total(left) == profile_total(right))
                return true;
        }
    }
    return false;
}

static int compare(const Args *args, const Side *base, const Side *side, GError **error)
{
    ProfileType type = ((Profile *)side->runs->pdata[0])->type;
    double factor;
    const char *unit = unit_base(type.unit, &factor);
    if (!check_unit(base, unit, error) || !check_unit(side, unit, error))
        return STATUS_FAILED;
    GateOptions options = {args_percent(args, "threshold") / 100,
                           args_percent(args, "min-share") / 100,
                           args_switch(args, "ignore-total")};
    g_autoptr(Gate) gate = gate_new(base->runs, side->runs, &options);

    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    add_warnings(args, warnings, "base", base);
    add_warnings(args, warnings, "new", side);
    if (share_a_run(base, side))
        g_ptr_array_add(warnings, g_strdup("some runs are on both sides, which hides growth"));
    if (gate->verdict == VERDICT_REGRESSION &&
        base->runs->len + side->runs->len < MIN_RUNS_FOR_NOISE)
        g_ptr_array_add(warnings, g_strdup_printf("too few runs to measure how much they vary, so "
                                                  "%g%% is assumed; take 5 a side",
                                                  100 * ASSUMED_NOISE));
    for (unsigned i = 0; i < warnings->len; i++)
        report_warning("%s", (const char *)warnings->pdata[i]);

    Comparison comparison = {base, side, &options, gate, type.name, unit, warnings};
    write_form(args, &comparison, args_text(args, "output"), "-", error);
    for (const char *const *path = args_list(args, "out"); *path; path++) {
        if (!write_form(args, &comparison, form_of(*path), *path, error))
            return STATUS_FAILED;
        report_note("Wrote %s", *path);
    }
    if (gate->verdict == VERDICT_REGRESSION)
        return STATUS_REGRESSION;
    return status_of(gate->verdict == VERDICT_PASS || !args_switch(args, "fail-undecided"));
}

static int run(const Args *args, GError **error)
{
    g_autoptr(GRegex) processes = NULL;
    if (!process_pattern_from_args(args, &processes, error) || !check_outs(args, error))
        return STATUS_FAILED;
    g_autoptr(Remote) remote = remote_new(args, NULL);
    g_autoptr(Side) side =
        side_load(args, remote, args_operand(args, 1), args_text(args, "type"), processes, error);
    if (!side)
        return STATUS_FAILED;
    const char *type = ((Profile *)side->runs->pdata[0])->type.name;
    g_autoptr(Side) base = side_load(args, remote, args_operand(args, 0), type, processes, error);
    return base ? compare(args, base, side, error) : STATUS_FAILED;
}

static const FlagGroup flags = {
    "Flags",
    (const Flag[]){
        {"threshold", 0, FLAG_PERCENT, "N%", "10%", "The least growth that is a regression"},
        {"min-share", 0, FLAG_PERCENT, "N%", "1%", "Test only functions of this share of a run"},
        {"ignore-total", 0, FLAG_SWITCH, NULL, NULL,
         "Let the whole run grow, as when the sides had different machines"},
        {"fail-undecided", 0, FLAG_SWITCH, NULL, NULL, "Exit with 1 if there is too little data"},
        {"output", 'o', FLAG_CHOICE, "table|json|markdown", "table", "How to print the answer"},
        {"out", 0, FLAG_PATH, "FILE", NULL,
         "Also write .md, .json or .txt, or a flame graph to .html or .svg; may repeat"},
        {0},
    },
};

static const FlagGroup selecting_flags = {
    "Selecting",
    (const Flag[]){
        {"process", 0, FLAG_TEXT, "REGEX", NULL, "Only processes whose name holds a match"},
        {"type", 0, FLAG_TEXT, "NAME", NULL, "The profile type: cpu, wall, alloc_space, ..."},
        {"since", 0, FLAG_DURATION, "DURATION", "90d", "How far back a selector looks"},
        {0},
    },
};

const Command ci_compare_command = {
    .name = "ci compare",
    .summary = "Fail if new runs are slower than base runs",
    .usage = "BASE NEW",
    .description =
        "Each side is a folder from ci run, a folder with a pprof or JFR file for each run, one\n"
        "such file, or a selector, which takes the stored runs of the newest commit that matches.\n"
        "It exits with 3 if a function, or the whole run, grew past the threshold by more than\n"
        "chance explains. Identical code fails at most once in 100 comparisons.",
    .examples = "# Two folders, with a summary for the pull request and a flame graph\n"
                "$ ci compare profiles/base profiles/new --out summary.md --out diff.html\n"
                "# Against the last upload from main, which another machine made\n"
                "$ ci compare '{service=\"shop-ci\", branch=\"main\"}' profiles --ignore-total\n",
    .groups = {&flags, &limit_flags, &selecting_flags, &namespace_flags, REMOTE_FLAGS},
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
};
