#include "cli/ci/comparison.h"

#include <math.h>

#include "cli/view/view.h"
#include "lib/base/text.h"
#include "lib/profile/units.h"

/* Keeps a report within what a comment on a pull request may hold. */
#define MAX_MARKDOWN_NAME 300

enum {
    CELL_VERDICT,
    CELL_GROWTH,
    CELL_NOISE,
    CELL_BASE,
    CELL_NEW,
    CELL_NAME,
    CELL_COUNT,
};

static unsigned count_regressions(const Gate *gate)
{
    unsigned count = 0;
    for (unsigned i = 0; i < gate->findings->len; i++)
        count += g_array_index(gate->findings, Finding, i).verdict == VERDICT_REGRESSION;
    return count;
}

char *comparison_verdict(const Comparison *comparison)
{
    const Gate *gate = comparison->gate;
    double threshold = 100 * comparison->options->threshold;
    unsigned count = count_regressions(gate);
    if (gate->verdict == VERDICT_UNDECIDED)
        return g_strdup_printf("Too little data to decide: %s.", gate->doubt);
    if (gate->verdict == VERDICT_PASS)
        return g_strdup_printf("No regression of more than %g%% was found.", threshold);
    if (count)
        return g_strdup_printf("Regression: %u function%s grew by more than %g%%.", count,
                               count == 1 ? "" : "s", threshold);
    return g_strdup_printf("Regression: the whole run grew by %.1f%%, and no function stands out. "
                           "If the new runs had a slower machine, pass --ignore-total.",
                           100 * gate->whole.growth);
}

static char *name_of(const Finding *finding)
{
    if (!finding->site)
        return g_strdup("the whole run");
    g_autofree char *name = view_site_text(finding->site);
    return g_strconcat(name, finding->with_callees ? " (with callees)" : NULL, NULL);
}

static GStrv cells_of(const Comparison *comparison, const Finding *finding)
{
    bool ignored = !finding->site && comparison->options->ignore_whole;
    char **cells = g_new0(char *, CELL_COUNT + 1);
    cells[CELL_VERDICT] = g_strdup(ignored ? "ignored" : verdict_name(finding->verdict));
    cells[CELL_GROWTH] = finding->base == 0    ? g_strdup("new")
                         : finding->value == 0 ? g_strdup("gone")
                                               : g_strdup_printf("%+.1f%%", 100 * finding->growth);
    cells[CELL_NOISE] =
        finding->base == 0 ? g_strdup("-") : g_strdup_printf("%.0f%%", 100 * finding->noise);
    cells[CELL_BASE] = value_format(finding->base, comparison->unit);
    cells[CELL_NEW] = value_format(finding->value, comparison->unit);
    cells[CELL_NAME] = name_of(finding);
    return cells;
}

/* The functions up to the limit, and then the whole run. */
static GPtrArray *rows_of(const Comparison *comparison, unsigned limit)
{
    const GArray *findings = comparison->gate->findings;
    GPtrArray *rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    for (unsigned i = 0; i < view_shown(findings->len, limit); i++)
        g_ptr_array_add(rows, cells_of(comparison, &g_array_index(findings, Finding, i)));
    g_ptr_array_add(rows, cells_of(comparison, &comparison->gate->whole));
    return rows;
}

static char *legend_of(const Comparison *comparison, unsigned limit)
{
    unsigned count = comparison->gate->findings->len;
    return g_strdup_printf(
        "%u of %u tested functions, by their self value in one run. Their growth "
        "is net of the %+.1f%% that they have in common.\nNoise is the least "
        "growth that these runs can tell from chance.",
        view_shown(count, limit), count, 100 * (comparison->gate->common_factor - 1));
}

static void append_side(GString *out, const char *title, const Side *side,
                        char *(*quote)(const char *))
{
    g_autofree char *name = quote(side->name);
    g_autofree char *type = quote(((Profile *)side->runs->pdata[0])->type.name);
    g_string_append_printf(out, "%s %s (%u run%s of %s)\n", title, name, side->runs->len,
                           side->runs->len == 1 ? "" : "s", type);
}

void comparison_write_table(const Comparison *comparison, unsigned limit, GString *out)
{
    append_side(out, "base:", comparison->base, text_printable);
    append_side(out, "new: ", comparison->side, text_printable);
    g_string_append_c(out, '\n');
    g_autoptr(Table) table = table_new("VERDICT,>GROWTH,>NOISE,>BASE,>NEW,FUNCTION");
    g_autoptr(GPtrArray) rows = rows_of(comparison, limit);
    for (unsigned i = 0; i < rows->len; i++)
        for (char **cell = rows->pdata[i]; *cell; cell++)
            table_text(table, *cell);
    table_write(table, out);
    g_autofree char *legend = legend_of(comparison, limit);
    g_autofree char *verdict = comparison_verdict(comparison);
    g_string_append_printf(out, "\n%s\n\n%s\n", legend, verdict);
}

/* Inside a code span nothing is markup, a mention or a link. Its fence is longer than any run of
 * backticks in the text. */
static char *code_span(const char *text)
{
    g_autofree char *printable = text_printable(text);
    bool is_cut = g_utf8_strlen(printable, -1) > MAX_MARKDOWN_NAME;
    if (is_cut)
        *g_utf8_offset_to_pointer(printable, MAX_MARKDOWN_NAME) = '\0';
    g_autoptr(GString) fence = g_string_new("`");
    while (strstr(printable, fence->str))
        g_string_append_c(fence, '`');
    const char *gap = fence->len > 1 || !*printable ? " " : "";
    return g_strconcat(fence->str, gap, printable, is_cut ? "…" : "", gap, fence->str, NULL);
}

/* A bar ends a table's cell even inside a code span. Parsers disagree on a bar that follows two
 * backslashes, so one of the text's own is kept apart from it. */
static void append_cell(GString *out, const char *text, bool as_code)
{
    g_autofree char *shown = as_code ? code_span(text) : g_strdup(text);
    g_autoptr(GString) cell = g_string_new(shown);
    g_string_replace(cell, "\\|", "\\ |", 0);
    g_string_replace(cell, "|", "\\|", 0);
    g_string_append_printf(out, " %s |", cell->str);
}

void comparison_write_markdown(const Comparison *comparison, unsigned limit, GString *out)
{
    g_autofree char *verdict = comparison_verdict(comparison);
    g_string_append_printf(out, "### Kiln\n\n**%s**\n\n", verdict);
    append_side(out, "- Base:", comparison->base, code_span);
    append_side(out, "- New:", comparison->side, code_span);
    for (unsigned i = 0; i < comparison->warnings->len; i++) {
        g_autofree char *warning = code_span(comparison->warnings->pdata[i]);
        g_string_append_printf(out, "- Warning: %s\n", warning);
    }

    g_string_append(out, "\n| Verdict | Growth | Noise | Base | New | Function |\n"
                         "| --- | ---: | ---: | ---: | ---: | --- |\n");
    g_autoptr(GPtrArray) rows = rows_of(comparison, limit);
    for (unsigned i = 0; i < rows->len; i++) {
        char **cells = rows->pdata[i];
        g_string_append_c(out, '|');
        for (int cell = 0; cell < CELL_COUNT; cell++) {
            /* An unknown unit is the file's own text. */
            bool is_plain = !cells[cell][strspn(cells[cell], LABEL_NAME_CHARACTERS "+-.%µ ")];
            append_cell(out, cells[cell], cell == CELL_NAME ? i + 1 < rows->len : !is_plain);
        }
        g_string_append_c(out, '\n');
    }
    g_autofree char *legend = legend_of(comparison, limit);
    g_string_append_printf(out, "\n%s\n", legend);
}
