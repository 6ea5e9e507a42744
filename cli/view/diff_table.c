#include "cli/view/diff_table.h"

#include <math.h>

#include "lib/profile/units.h"

/* Sides that are scaled differently agree only up to rounding. */
static double change_of(double base, double value)
{
    return fabs(value - base) <= 1e-12 * fabs(base) ? 0 : value - base;
}

static char *format_change(double base, double value, const char *unit)
{
    double change = change_of(base, value);
    g_autofree char *amount = value_format(change, unit);
    return g_strconcat(change > 0 ? "+" : "", amount, NULL);
}

static char *format_growth(double base, double value)
{
    if (change_of(base, value) == 0)
        return g_strdup("0.0%");
    if (base == 0 || value == 0)
        return g_strdup(base == 0 ? "new" : "gone");
    return g_strdup_printf("%+.1f%%", 100 * (value - base) / fabs(base));
}

static void print_heading(const Diff *diff, const char *base_subject, const char *subject)
{
    static const char *const measures[] = {
        [NORMALIZE_POD] = "for each pod",
        [NORMALIZE_TOTAL] = "in total",
        [NORMALIZE_SHARE] = "as shares of each side",
    };
    g_autofree char *before = value_format(diff->base_total, diff->unit);
    g_autofree char *after = value_format(diff->total, diff->unit);
    g_autofree char *growth = format_growth(diff->base_total, diff->total);
    output_line("base: %s", base_subject);
    output_line("new:  %s", subject);
    output_line("%s %s: %s → %s (%s)", diff->profile->type.name, measures[diff->normalize], before,
                after, growth);
    output_line("%s", "");
}

void diff_table_print(const Diff *diff, const char *base_subject, const char *subject,
                      unsigned limit)
{
    unsigned changed = 0;
    while (changed < diff->count &&
           change_of(diff->rows[changed].base_self, diff->rows[changed].self) != 0)
        changed++;
    print_heading(diff, base_subject, subject);
    if (!changed) {
        output_line("No function changed.");
        return;
    }

    g_autoptr(Table) table = table_new(">CHANGE,>CHANGE%,>BASE,>NEW,>WITH-CALLEES,FUNCTION");
    for (const DiffRow *row = diff->rows; row < diff->rows + view_shown(changed, limit); row++) {
        table_take(table, format_change(row->base_self, row->self, diff->unit));
        table_take(table, format_growth(row->base_self, row->self));
        table_take(table, value_format(row->base_self, diff->unit));
        table_take(table, value_format(row->self, diff->unit));
        table_take(table, format_change(row->base_total, row->total, diff->unit));
        table_take(table, view_site_text(row->site));
    }
    table_print(table);
    view_print_more(changed, view_shown(changed, limit));
}

void diff_table_print_csv(const Diff *diff, unsigned limit)
{
    g_autoptr(Table) table =
        table_new("name,>base_self,>self,>change,>base_total,>total,>total_change,unit");
    for (const DiffRow *row = diff->rows; row < diff->rows + view_shown(diff->count, limit);
         row++) {
        double values[] = {row->base_self,  row->self,  change_of(row->base_self, row->self),
                           row->base_total, row->total, change_of(row->base_total, row->total)};
        table_take(table, site_to_string(row->site));
        for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
            table_cell(table, "%.15g", values[i]);
        table_text(table, diff->unit);
    }
    table_print_csv(table);
}
