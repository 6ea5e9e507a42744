#include "cli/commands/commands.h"
#include "cli/frame/report.h"
#include "cli/source/query.h"
#include "cli/source/query_rows.h"
#include "cli/view/view.h"

/* NAME is a plain word; a SOURCE never is. */
static const char *label_name(const Args *args)
{
    const char *first = args_operand(args, 0);
    return first && view_check_label("", first, NULL) ? first : NULL;
}

static void print(const Args *args, const json_t *answer, const char *member)
{
    g_autoptr(Table) table = table_new(label_name(args) ? label_name(args) : "name");
    size_t index;
    const json_t *item;
    json_array_foreach (json_at(answer, member), index, item) {
        if (print_format(args) == PRINT_CSV)
            table_text(table, json_string_value(item));
        else
            output_line("%s", json_string_value(item));
    }
    if (print_format(args) == PRINT_CSV)
        table_print_csv(table);
    if (json_is_true(json_at(answer, "more")))
        report_note("… and more (--limit 0 shows all)");
}

static int run(const Args *args, GError **error)
{
    const char *name = label_name(args), *member = name ? "values" : "names";
    g_autoptr(Remote) remote = remote_new(args, NULL);
    g_autoptr(Source) source = source_query_from_operands(args, remote, name ? 1 : 0, error);
    if (!source)
        return STATUS_FAILED;
    g_autoptr(GString) path = query_path(source, "labels", QUERY_SERIES);
    url_append_query(path, "name", name);
    query_append_number(path, "limit", view_limit(args, 1000));
    g_autoptr(json_t) answer = query_rows(source, path, member, error);

    if (!answer && name && json_array_size(source->types)) {
        g_autofree char *subject = source_describe(source);
        g_clear_error(error);
        fail_with(error, KILN_ERROR_NOT_FOUND, "no label \"%s\" on %s", name, subject);
        error_hint(error, "with no NAME, \"%s labels\" lists the names", program_name());
    }
    if (answer && print_format(args) == PRINT_JSON)
        output_json(answer);
    else if (answer)
        print(args, answer, member);
    return status_of(answer);
}

const Command labels_command = {
    .name = "labels",
    .summary = "List the labels that selectors can use, or one label's values",
    .usage = "[NAME] [SOURCE]",
    .description = QUERY_HELP,
    .examples = "# Which services have profiles?\n"
                "$ labels service -A\n"
                "# The labels of a Deployment\n"
                "$ labels deploy/web\n"
                "# The versions that it ran this week\n"
                "$ labels version deploy/web --since 7d\n",
    .groups = {&output_flags, &limit_flags, QUERY_FLAGS, REMOTE_FLAGS},
    .max_operands = 2,
    .run = run,
};
