#include "cli/view/live_top.h"

#include "cli/frame/report.h"
#include "cli/remote/answer.h"
#include "cli/view/top_table.h"
#include "lib/base/text.h"
#include "lib/profile/units.h"

void live_top_line(GString *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = text_printable(text);
    g_string_append_printf(out, "%s\n", printable);
}

static FrameKind kind_named(const char *name)
{
    for (FrameKind kind = 0; kind < FRAME_KIND_COUNT; kind++)
        if (g_str_equal(name, frame_kind_name(kind)))
            return kind;
    return FRAME_NATIVE;
}

/* The first `limit` rows, with sites that borrow from the snapshot. Free `rows` and `*sites`. */
static Top top_from_json(const json_t *snapshot, unsigned limit, Site **sites)
{
    const json_t *functions = json_at(snapshot, "functions");
    Top top = {.count = view_shown(json_array_size(functions), limit)};
    top.total = json_integer_value(json_at(snapshot, "total"));
    top.rows = g_new0(TopRow, top.count);
    *sites = g_new0(Site, top.count);
    for (unsigned i = 0; i < top.count; i++) {
        const json_t *row = json_array_get(functions, i);
        (*sites)[i] = (Site){answer_text(row, "name"), answer_text(row, "file"),
                             (uint32_t)answer_number(row, "line"),
                             kind_named(answer_text(row, "kind")), json_string_at(row, "label")};
        top.rows[i] = (TopRow){&(*sites)[i], json_integer_value(json_at(row, "self")),
                               json_integer_value(json_at(row, "total"))};
    }
    return top;
}

void live_top_write(const Source *source, const json_t *snapshot, unsigned rows, GString *out)
{
    const char *unit = answer_text(snapshot, "unit");
    g_autofree char *time = output_local_time(answer_text(snapshot, "to"), "%T");
    g_autofree char *name = source_name(source);
    g_autofree char *total = value_format(answer_number(snapshot, "total"), unit);
    live_top_line(out, "%s  %s of %s in the last %s: %s", time, answer_text(snapshot, "type"), name,
                  args_text(source->args, "window"), total);

    g_autofree Site *sites = NULL;
    Top top = top_from_json(snapshot, rows, &sites);
    g_autoptr(Table) table = top_table_new(&top, unit, 0);
    g_string_append_c(out, '\n');
    if (top.count)
        table_write(table, out);
    else
        live_top_line(out, "No samples yet. If none come, \"%s top\" says why.", program_name());
    g_free(top.rows);
}

void live_top_write_csv(const json_t *snapshot, bool headed, GString *out)
{
    g_autofree Site *sites = NULL;
    Top top = top_from_json(snapshot, 0, &sites);
    g_autoptr(Table) table = top_table_new_csv(&top, answer_text(snapshot, "unit"), 0);
    g_free(top.rows);
    g_autoptr(GString) csv = g_string_new(NULL);
    table_write_csv(table, csv);

    g_autofree char *time = time_format(answer_time(snapshot, "to"));
    g_auto(GStrv) lines = g_strsplit(csv->str, "\n", -1);
    for (unsigned i = headed ? 0 : 1; *lines[i]; i++)
        g_string_append_printf(out, "%s,%s\n", i ? time : "time", lines[i]);
}
