#include "cli/view/chart.h"

#include <math.h>
#include <unistd.h>

#include "cli/frame/terminal.h"
#include "cli/remote/answer.h"
#include "cli/source/query_rows.h"
#include "cli/view/view.h"
#include "lib/profile/units.h"

#define DEFAULT_LINES 20
#define DEFAULT_POINTS 60
#define MIN_POINTS 20
#define OTHER_COLUMNS_WIDTH 62 /* three numbers and a pod's name */

const FlagGroup chart_flags = {
    "Flags",
    (const Flag[]){
        {"by", 0, FLAG_TEXT, "LABEL", NULL, "One line for each value of this label"},
        {"step", 0, FLAG_DURATION, "DURATION", NULL, "The time of one point: a multiple of 10s"},
        {0},
    },
};

/* The lines, and after them the sum of those past the limit. */
static json_t *all_lines(const json_t *answer)
{
    json_t *lines = json_copy(json_at(answer, "lines"));
    if (json_is_object(json_at(answer, "other"))) {
        json_t *other = json_copy(json_at(answer, "other"));
        json_object_set_new(other, "value", json_string("(others)"));
        json_array_append_new(lines, other);
    }
    return lines;
}

typedef struct {
    double average, peak; /* over the steps in which something was profiled */
} Summary;

static Summary summarize(const json_t *line)
{
    double sum = 0, peak = 0;
    size_t index, count = 0;
    const json_t *point;
    json_array_foreach (json_at(line, "points"), index, point) {
        sum += json_number_value(point);
        peak = fmax(peak, json_number_value(point));
        count += json_is_number(point);
    }
    return (Summary){count ? sum / (double)count : 0, peak};
}

static char *bars(const json_t *line, double peak)
{
    static const char *const heights[] = {"_", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    GString *text = g_string_new(NULL);
    size_t index;
    const json_t *point;
    json_array_foreach (json_at(line, "points"), index, point) {
        double value = json_number_value(point);
        long height = value > 0 ? CLAMP(lround(8 * value / peak), 1, 8) : 0;
        g_string_append(text, json_is_number(point) ? heights[height] : "·");
    }
    return g_string_free(text, FALSE);
}

/* The start and the end, as far apart as the bars are long. */
static char *axis(const json_t *answer, size_t width)
{
    int64_t length = answer_time(answer, "to") - answer_time(answer, "from");
    const char *format = length > 20 * NS_PER_HOUR ? "%m-%d %R" : "%R";
    g_autofree char *from = output_local_time(answer_text(answer, "from"), format);
    g_autofree char *to = output_local_time(answer_text(answer, "to"), format);
    int gap = (int)width - 2 * (int)terminal_text_width(from);
    return gap > 0 ? g_strdup_printf("%s%*s%s", from, gap, "", to) : g_steal_pointer(&from);
}

static void print_table(const Source *source, const json_t *answer, const char *function)
{
    const char *label = args_text(source->args, "by"), *unit = answer_text(answer, "rate_unit");
    g_autoptr(json_t) lines = all_lines(answer);
    double peak = 0;
    size_t index;
    const json_t *line;
    json_array_foreach (lines, index, line)
        peak = fmax(peak, summarize(line).peak);

    g_autofree char *times =
        axis(answer, json_array_size(json_at(json_array_get(lines, 0), "points")));
    g_autoptr(GString) columns = g_string_new(NULL);
    bool has_namespaces = answer_spans_namespaces(json_at(answer, "lines"));
    g_string_printf(columns, "%s%s%s>AVERAGE,>PEAK,%s", label ? label : "", label ? "," : "",
                    has_namespaces ? "NAMESPACE," : "", times);
    g_autoptr(Table) table = table_new(g_string_ascii_up(columns)->str);
    json_array_foreach (lines, index, line) {
        Summary summary = summarize(line);
        if (label)
            view_label_cell(table, answer_text(line, "value"));
        if (has_namespaces && json_string_at(line, "namespace"))
            view_label_cell(table, answer_text(line, "namespace"));
        else if (has_namespaces)
            table_text(table, NULL);
        const char *amount = json_at(line, "held") ? "held" : "total";
        table_take(table, answer_is_snapshot(answer) ? value_format(answer_number(line, amount),
                                                                    answer_text(answer, "unit"))
                                                     : value_format(summary.average, unit));
        table_take(table, value_format(summary.peak, unit));
        table_take(table, bars(line, peak));
    }

    g_autofree char *subject = source_describe(source);
    g_autofree char *step = duration_format((int64_t)answer_number(answer, "step") * NS_PER_SECOND);
    output_line("%s of %s%s%s, in steps of %s", answer_text(answer, "type"),
                function ? function : "", function ? " in " : "", subject, step);
    output_line("%s", "");
    table_print(table);
}

static void print_csv(const json_t *answer, const char *label)
{
    bool has_namespaces = answer_has_namespaces(json_at(answer, "lines"));
    g_autofree char *columns = g_strconcat("time,>rate,unit", label ? "," : NULL, label,
                                           has_namespaces ? ",namespace" : NULL, NULL);
    g_autoptr(Table) table = table_new(columns);
    g_autoptr(json_t) lines = all_lines(answer);
    int64_t from = answer_time(answer, "from");
    int64_t step = (int64_t)answer_number(answer, "step") * NS_PER_SECOND;
    size_t line_index, index;
    const json_t *line, *point;
    json_array_foreach (lines, line_index, line) {
        json_array_foreach (json_at(line, "points"), index, point) {
            table_take(table, time_format(from + (int64_t)index * step));
            answer_exact_cell(table, point);
            table_text(table, answer_text(answer, "rate_unit"));
            if (label)
                table_text(table, answer_text(line, "value"));
            if (has_namespaces)
                table_text(table, answer_text(line, "namespace"));
        }
    }
    table_print_csv(table);
}

static unsigned points_that_fit(void)
{
    int columns = (int)terminal_size(STDOUT_FILENO).columns;
    return columns ? MAX(columns - OTHER_COLUMNS_WIDTH, MIN_POINTS) : DEFAULT_POINTS;
}

bool chart_print(Source *source, GString *path, const char *function, GError **error)
{
    const Args *args = source->args;
    const char *label = args_text(args, "by");
    if (label && !view_check_label("by", label, error))
        return false;
    url_append_query(path, "group_by", label);
    url_append_query(path, "step", args_text(args, "step"));
    query_append_number(path, "limit", view_limit(args, DEFAULT_LINES));
    if (print_format(args) == PRINT_TABLE && !args_given(args, "step"))
        query_append_number(path, "points", points_that_fit());
    g_autoptr(json_t) answer = query_rows(source, path, "lines", error);
    if (!answer)
        return false;

    if (label)
        view_warn_if_unlabelled(json_at(answer, "lines"), label);
    if (print_format(args) == PRINT_JSON)
        output_json(answer);
    else if (print_format(args) == PRINT_CSV)
        print_csv(answer, label);
    else
        print_table(source, answer, function);
    return true;
}
