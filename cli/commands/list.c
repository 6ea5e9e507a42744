#include "cli/commands/commands.h"
#include "cli/remote/answer.h"
#include "cli/source/query.h"
#include "cli/source/query_rows.h"
#include "cli/view/view.h"
#include "lib/profile/units.h"

/* The CSV's columns; the table leaves out those that are empty throughout. */
static const char *const LABELS[] = {"namespace", "service", "pod", "container", "source", "file"};

static bool any_has(const json_t *profiles, const char *label)
{
    size_t index;
    const json_t *profile;
    json_array_foreach (profiles, index, profile)
        if (json_object_get(json_at(profile, "labels"), label))
            return true;
    return false;
}

static void print_table(const json_t *answer)
{
    const json_t *profiles = json_at(answer, "profiles"), *profile;
    g_autoptr(GString) columns = g_string_new("id,start,>length,>total");
    bool shown[G_N_ELEMENTS(LABELS)];
    for (size_t i = 0; i < G_N_ELEMENTS(LABELS); i++)
        if ((shown[i] = any_has(profiles, LABELS[i])))
            g_string_append_printf(columns, ",%s", LABELS[i]);
    g_autoptr(Table) table = table_new(g_string_ascii_up(columns)->str);

    size_t index;
    json_array_foreach (profiles, index, profile) {
        table_text(table, answer_text(profile, "id"));
        table_take(table, output_local_time(answer_text(profile, "from"), "%F %T"));
        table_take(table, output_age(answer_time(profile, "to") - answer_time(profile, "from")));
        table_take(table,
                   value_format(answer_number(profile, "total"), answer_text(answer, "unit")));
        for (size_t i = 0; i < G_N_ELEMENTS(LABELS); i++)
            if (shown[i])
                table_text(table, answer_text(json_at(profile, "labels"), LABELS[i]));
    }
    table_print(table);
    if (json_is_true(json_at(answer, "more")))
        output_line("… and older ones (--limit 0 shows all)");
}

static void print_csv(const json_t *answer)
{
    g_autoptr(Table) table =
        table_new("id,from,to,type,>total,unit,namespace,service,pod,container,source,file");
    size_t index;
    const json_t *profile;
    json_array_foreach (json_at(answer, "profiles"), index, profile) {
        table_text(table, answer_text(profile, "id"));
        table_text(table, answer_text(profile, "from"));
        table_text(table, answer_text(profile, "to"));
        table_text(table, answer_text(answer, "type"));
        answer_exact_cell(table, json_at(profile, "total"));
        table_text(table, answer_text(answer, "unit"));
        for (size_t i = 0; i < G_N_ELEMENTS(LABELS); i++)
            table_text(table, answer_text(json_at(profile, "labels"), LABELS[i]));
    }
    table_print_csv(table);
}

static int run(const Args *args, GError **error)
{
    g_autoptr(Remote) remote = remote_new(args, NULL);
    g_autoptr(Source) source = source_query_from_operands(args, remote, 0, error);
    if (!source)
        return STATUS_FAILED;
    g_autoptr(GString) path = query_path(source, "profiles", QUERY_PROFILES);
    query_append_number(path, "limit", view_limit(args, DEFAULT_ROWS));
    g_autoptr(json_t) answer = query_rows(source, path, "profiles", error);
    if (!answer)
        return STATUS_FAILED;

    if (print_format(args) == PRINT_JSON)
        output_json(answer);
    else if (print_format(args) == PRINT_CSV)
        print_csv(answer);
    else
        print_table(answer);
    return STATUS_DONE;
}

const Command list_command = {
    .name = "list",
    .summary = "List stored profiles, newest first",
    .usage = "[SOURCE]",
    .description =
        "A stored profile is 10 s of one container, or one uploaded file. Open one with\n"
        "the selector '{id=\"ID\"}'.\n" QUERY_HELP,
    .examples = "# The latest profiles of a Deployment\n"
                "$ list deploy/web\n"
                "# Its heaviest moments today\n"
                "$ list deploy/web --since 24h --heaviest 1%\n",
    .groups = {&output_flags, &limit_flags, QUERY_FLAGS, &sample_flags, REMOTE_FLAGS},
    .max_operands = 2,
    .run = run,
};
