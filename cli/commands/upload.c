#include "cli/commands/commands.h"
#include "cli/frame/report.h"
#include "cli/remote/answer.h"
#include "cli/remote/uploads.h"
#include "cli/source/load.h"
#include "cli/view/view.h"
#include "lib/profile/units.h"

static Labels *labels_from_flags(const Args *args, Remote *remote, GError **error)
{
    g_autoptr(Labels) labels = labels_new();
    for (const char *const *pair = args_list(args, "label"); *pair; pair++)
        if (!labels_set_pair(labels, *pair, error))
            return NULL;
    if (!*labels_get(labels, "service"))
        report_warning("with no --label service=NAME, only its id will find the profile");
    return uploads_set_namespace(args, remote, labels, error) ? g_steal_pointer(&labels) : NULL;
}

static json_t *upload(const Args *args, Remote *remote, const char *text, const Labels *labels,
                      GError **error)
{
    Source source = {.args = args, .text = (char *)text};
    source.kind = source_text_is_url(text) ? SOURCE_URL : SOURCE_FILE;
    g_autoptr(GBytes) bytes = source_read(&source, error);
    if (!bytes)
        return NULL;

    g_autofree char *name = source_name(&source);
    json_t *reply = uploads_send(remote, bytes, args_text(args, "type"), labels, error);
    if (!reply) {
        g_prefix_error(error, "%s: ", name);
        return NULL;
    }

    size_t index;
    const json_t *warning;
    json_array_foreach (json_at(reply, "warnings"), index, warning)
        report_warning("%s: %s", name, json_string_value(warning));
    json_object_set_new(reply, "file", json_text(name));
    return reply;
}

static void print_reply(const json_t *reply)
{
    g_autoptr(GString) types = g_string_new(NULL);
    size_t index;
    const json_t *type;
    json_array_foreach (json_at(reply, "types"), index, type) {
        g_autofree char *total =
            value_format(answer_number(type, "total"), answer_text(type, "unit"));
        g_string_append_printf(types, "%s%s %s", index ? ", " : "", answer_text(type, "name"),
                               total);
    }
    g_autofree char *time = output_local_time(answer_text(reply, "from"), "%F %T");
    output_line("Uploaded %s, taken %s: %s", answer_text(reply, "file"), time, types->str);
    output_line("  %s top '%s'", program_name(), answer_text(reply, "query"));
}

static void print_csv(const json_t *replies)
{
    static const char *const members[] = {"file", "id", "from", "to", "query"};
    g_autoptr(Table) table = table_new("file,id,from,to,query");
    size_t index;
    const json_t *reply;
    json_array_foreach (replies, index, reply)
        for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
            table_text(table, answer_text(reply, members[i]));
    table_print_csv(table);
}

static int run(const Args *args, GError **error)
{
    g_autoptr(Remote) remote = remote_new(args, NULL);
    g_autoptr(Labels) labels = labels_from_flags(args, remote, error);
    if (!labels || !remote_route(remote, error))
        return STATUS_FAILED;

    /* One bad file does not hold back the others, but a refusal of the caller does. */
    g_autoptr(json_t) replies = json_array();
    for (unsigned i = 0; i < args_count(args) && !*error; i++) {
        g_autoptr(GError) cause = NULL;
        json_t *reply = upload(args, remote, args_operand(args, i), labels, &cause);
        if (reply && print_format(args) == PRINT_TABLE)
            print_reply(reply);
        if (reply)
            json_array_append_new(replies, reply);
        else if (cause->code == KILN_ERROR_UNAUTHENTICATED || cause->code == KILN_ERROR_DENIED ||
                 cause->code == KILN_ERROR_USAGE)
            g_propagate_error(error, g_steal_pointer(&cause));
        else
            report_error(cause);
    }

    if (print_format(args) == PRINT_JSON)
        output_json(replies);
    else if (print_format(args) == PRINT_CSV)
        print_csv(replies);
    return status_of(json_array_size(replies) == args_count(args));
}

static const FlagGroup flags = {
    "Flags",
    (const Flag[]){
        {"label", 0, FLAG_TEXT, "NAME=VALUE", NULL, "A label for the profiles; may repeat"},
        {"namespace", 'n', FLAG_TEXT, "NAME", NULL, "Their namespace, if not the context's"},
        {"type", 0, FLAG_TEXT, "NAME", NULL,
         "What folded stacks count: alloc_space, cpu:10ms, ..."},
        {0},
    },
};

const Command upload_command = {
    .name = "upload",
    .summary = "Store profile files in the collector",
    .usage = "FILE...",
    .description = "FILE is a profile in any format that top reads; - for standard input; or a\n"
                   "URL. A profile keeps its own time, and the reply says how to find it.",
    .examples = "# Keep a benchmark's profile\n"
                "$ upload cpu.pb.gz --label service=shop-bench --label branch=main\n"
                "# With no cluster\n"
                "$ upload *.jfr --label service=billing --collector http://localhost:7070\n",
    .groups = {&flags, &output_flags, REMOTE_FLAGS},
    .min_operands = 1,
    .max_operands = ANY_OPERANDS,
    .run = run,
};
