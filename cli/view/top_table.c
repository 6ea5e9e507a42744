#include "cli/view/top_table.h"

#include "lib/profile/view_json.h"

Table *top_table_new(const Top *top, const char *unit, unsigned limit)
{
    Table *table = table_new(">SELF,>SELF%,>TOTAL,>TOTAL%,FUNCTION");
    for (const TopRow *row = top->rows; row < top->rows + view_shown(top->count, limit); row++) {
        view_value_cells(table, (double)row->self, (double)top->total, unit);
        view_value_cells(table, (double)row->total, (double)top->total, unit);
        table_take(table, view_site_text(row->site));
    }
    return table;
}

Table *top_table_new_csv(const Top *top, const char *unit, unsigned limit)
{
    Table *table = table_new("name,>self,>total");
    for (const TopRow *row = top->rows; row < top->rows + view_shown(top->count, limit); row++) {
        table_take(table, site_to_string(row->site));
        view_exact_cell(table, row->self, unit);
        view_exact_cell(table, row->total, unit);
    }
    return table;
}

static void print_table(const Profile *profile, const Top *top, const char *subject, unsigned limit)
{
    g_autofree char *heading = view_heading(profile, subject);
    output_line("%s", heading);
    if (!top->count)
        return;
    g_autoptr(Table) table = top_table_new(top, profile->type.unit, limit);
    output_line("%s", "");
    table_print(table);
    view_print_more(top->count, view_shown(top->count, limit));
}

static void print_other_types(const json_t *types, const char *shown)
{
    g_autoptr(GString) others = g_string_new(NULL);
    size_t index;
    const json_t *type;
    json_array_foreach (types, index, type)
        if (g_strcmp0(json_string_value(type), shown) != 0)
            g_string_append_printf(others, "%s%s", others->len ? ", " : "",
                                   json_string_value(type));
    if (others->len)
        output_line("Also here, for --type: %s", others->str);
}

void top_table_output(const Args *args, const Profile *profile, const Top *top, const char *subject,
                      json_t *types)
{
    unsigned limit = view_limit(args, DEFAULT_ROWS);
    if (print_format(args) == PRINT_JSON) {
        g_autoptr(json_t) view = top_json(profile, top, limit);
        json_object_set(view, "types", types);
        output_json(view);
    } else if (print_format(args) == PRINT_CSV) {
        g_autoptr(Table) table = top_table_new_csv(top, profile->type.unit, limit);
        table_print_csv(table);
    } else {
        print_table(profile, top, subject, limit);
        print_other_types(types, profile->type.name);
    }
}
