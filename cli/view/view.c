#include "cli/view/view.h"

#include <string.h>

#include "cli/frame/report.h"
#include "lib/base/error.h"
#include "lib/profile/top.h"
#include "lib/profile/units.h"

#define MAX_CANDIDATES 5

const FlagGroup limit_flags = {
    "Flags",
    (const Flag[]){
        {"limit", 0, FLAG_NUMBER, "N", NULL,
         "At most N rows; 0 is all, the default for JSON and CSV"},
        {0},
    },
};

const FlagGroup by_flags = {
    "Flags",
    (const Flag[]){
        {"by", 0, FLAG_CHOICE, "function|line", "function", "What a frame is"},
        {0},
    },
};

const FlagGroup sort_flags = {
    "Flags",
    (const Flag[]){
        {"sort", 0, FLAG_CHOICE, "self|total", "self", "The order of the functions"},
        {0},
    },
};

const FlagGroup shape_flags = {
    "Flags",
    (const Flag[]){
        {"inverted", 0, FLAG_SWITCH, NULL, NULL, "Start where the cost is, and go to the callers"},
        {"callers", 0, FLAG_TEXT, "FUNCTION", NULL, "Only what calls this function"},
        {"callees", 0, FLAG_TEXT, "FUNCTION", NULL, "Only what this function calls"},
        {0},
    },
};

unsigned view_limit(const Args *args, unsigned rows)
{
    if (args_given(args, "limit"))
        return args_number(args, "limit");
    return print_format(args) == PRINT_TABLE ? rows : 0;
}

unsigned view_shown(unsigned count, unsigned limit)
{
    return limit ? MIN(count, limit) : count;
}

void view_print_more(unsigned count, unsigned shown)
{
    if (shown < count)
        output_line("… and %u more (--limit 0 shows all)", count - shown);
}

Granularity view_granularity(const Args *args)
{
    return g_strcmp0(args_text(args, "by"), "line") == 0 ? BY_LINE : BY_FUNCTION;
}

/* Whether it is a label that another answer may have given to one of these functions. */
static bool is_label_in(const Profile *profile, const char *text)
{
    if (!label_is_possible(text))
        return false;
    g_autoptr(CallTree) tree =
        call_tree_new(profile, &(TreeOptions){.shape = TREE_CALLEES, .function = text});
    return tree->count > 1;
}

char *view_find_function(const Profile *profile, const char *part, GError **error)
{
    if (is_label_in(profile, part))
        return g_strdup(part);
    g_autoptr(Top) top = top_new(profile, BY_FUNCTION);
    top_sort_by_total(top);
    g_autoptr(GString) names = g_string_new(NULL);
    bool is_name = false;
    for (const TopRow *row = top->rows; row < top->rows + top->count; row++)
        is_name |= g_str_equal(row->site->name, part);
    unsigned count = 0;
    for (const TopRow *row = top->rows; row < top->rows + top->count; row++) {
        const char *name = site_function(row->site);
        bool matches = is_name ? g_str_equal(row->site->name, part) : strstr(name, part) != NULL;
        if (matches && ++count <= MAX_CANDIDATES)
            g_string_append_printf(names, "%s%s", count > 1 ? ", " : "", name);
    }
    const char *more = count > MAX_CANDIDATES ? ", ..." : "";
    if (count == 1)
        return g_strdup(names->str);
    if (is_name) {
        report_warning(
            "%u functions are named \"%s\", and all count; for one, give its label: %s%s", count,
            part, names->str, more);
        return g_strdup(part);
    }
    if (count)
        fail_with(error, KILN_ERROR_FAILED, "\"%s\" is part of %u names: pick one of %s%s", part,
                  count, names->str, more);
    else
        fail_with(error, KILN_ERROR_NOT_FOUND,
                  "no function has \"%s\" in its name: top --limit 0 lists them", part);
    return NULL;
}

bool view_tree_options(const Args *args, const Profile *profile, TreeOptions *options,
                       char **function, GError **error)
{
    if (!args_exclusive(args, "callers", "callees", error) ||
        !args_exclusive(args, "inverted", "callees", error))
        return false;
    options->by = view_granularity(args);
    options->shape = args_given(args, "callers")     ? TREE_CALLERS
                     : args_given(args, "callees")   ? TREE_CALLEES
                     : args_switch(args, "inverted") ? TREE_INVERTED
                                                     : TREE_TOP_DOWN;
    const char *part = args_text(args, options->shape == TREE_CALLERS ? "callers" : "callees");
    if (!part)
        return true;
    options->function = *function = view_find_function(profile, part, error);
    return *function != NULL;
}

char *view_heading(const Profile *profile, const char *subject)
{
    double total = (double)profile_total(profile), factor = 1;
    g_autofree char *amount = value_format(total, profile->type.unit);
    GString *heading = g_string_new(NULL);
    g_string_printf(heading, "%s of %s: %s", profile->type.name, subject, amount);

    bool is_time = g_str_equal(unit_base(profile->type.unit, &factor), "nanoseconds");
    if (is_time && total > 0 && profile->pod_time > 0 &&
        g_str_equal(profile->type.name, PROFILE_TYPE_CPU.name)) {
        g_autofree char *cores = value_format(total * factor / (double)profile->pod_time, "cores");
        g_string_append_printf(heading, " (%s per instance)", cores);
    }
    return g_string_free(heading, FALSE);
}

char *view_site_text(const Site *site)
{
    g_autofree char *text = site_to_string(site);
    bool needs_mark = site->kind == FRAME_KERNEL && !g_str_has_suffix(text, " (kernel)");
    return g_strconcat(text, needs_mark ? " [kernel]" : NULL, NULL);
}

void view_value_cells(Table *table, double value, double total, const char *unit)
{
    table_take(table, value_format(value, unit));
    table_cell(table, "%.1f%%", value != 0 && total != 0 ? 100 * value / total : 0);
}

void view_label_cell(Table *table, const char *value)
{
    table_text(table, *value ? value : "(none)");
}

void view_exact_cell(Table *table, int64_t value, const char *unit)
{
    g_autoptr(GString) text = g_string_new(NULL);
    value_append_exact(text, value, unit);
    table_text(table, text->str);
}

bool view_check_label(const char *flag, const char *label, GError **error)
{
    if (g_regex_match_simple("^[A-Za-z_][A-Za-z0-9_]*$", label, G_REGEX_RAW, 0))
        return true;
    return fail_with(error, KILN_ERROR_USAGE,
                     "--%s takes one label's name, such as service or pod, not \"%s\"", flag,
                     label);
}

void view_warn_if_unlabelled(const json_t *groups, const char *label)
{
    size_t index;
    const json_t *group;
    json_array_foreach (groups, index, group)
        if (g_strcmp0(json_string_at(group, "value"), "") != 0)
            return;
    if (json_array_size(groups))
        report_warning("nothing here has the label \"%s\"", label);
}
