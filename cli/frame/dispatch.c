#include "cli/frame/dispatch.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/frame/help.h"
#include "cli/frame/report.h"
#include "cli/frame/suggest.h"

static bool asks_for_help(char *const *words)
{
    for (; *words && !g_str_equal(*words, "--"); words++)
        if (g_str_equal(*words, "-h") || g_str_equal(*words, "--help"))
            return true;
    return false;
}

/* Such as "ci run or ci compare" for "ci"; empty if no name of two words starts with `word`. */
static char *commands_in_group(const CommandSection *sections, const char *word)
{
    g_autofree char *prefix = g_strconcat(word, " ", NULL);
    GString *names = g_string_new(NULL);
    const Command *command;
    for (unsigned i = 0; (command = command_at(sections, i)); i++)
        if (g_str_has_prefix(command->name, prefix))
            g_string_append_printf(names, "%s%s", names->len ? " or " : "", command->name);
    return g_string_free(names, FALSE);
}

static int run_without_command(const CommandSection *sections, char *const *words, GError **error)
{
    const char *typed = command_typed_name(sections, words);
    g_autofree char *group = commands_in_group(sections, typed ? typed : "");
    if ((!typed || *group) && (!*words || asks_for_help(words))) {
        help_print_overview(sections);
        return STATUS_DONE;
    }

    Suggestion suggestion = {.typed = typed ? typed : ""};
    const Command *command;
    for (unsigned i = 0; (command = command_at(sections, i)); i++)
        suggestion_offer(&suggestion, command->name);
    if (!typed)
        fail_with(error, KILN_ERROR_USAGE, "no command given");
    else if (*group)
        fail_with(error, KILN_ERROR_USAGE, "say which: %s", group);
    else if (suggestion.best)
        fail_with(error, KILN_ERROR_USAGE, "unknown command \"%s\": did you mean \"%s\"?", typed,
                  suggestion.best);
    else
        fail_with(error, KILN_ERROR_USAGE, "unknown command \"%s\"", typed);
    error_hint(error, "%s --help lists the commands", program_name());
    return STATUS_USAGE;
}

static bool check_operands(const Command *command, const Args *args, GError **error)
{
    if (args_count(args) < command->min_operands)
        return fail_with(error, KILN_ERROR_USAGE, "%s needs %s", command->name, command->usage);
    if (args_count(args) > command->max_operands)
        return fail_with(error, KILN_ERROR_USAGE, "unexpected argument \"%s\": usage is %s %s",
                         args_operand(args, command->max_operands), command->name,
                         command->usage ? command->usage : "[flags]");
    return true;
}

static int run_command(const Command *command, char *const *words, GError **error)
{
    g_autoptr(Args) args = args_parse(command->groups, words, error);
    if (args && !command->runs_program)
        args_take_rest_as_operands(args);
    if (!args || !check_operands(command, args, error)) {
        error_hint(error, "%s %s --help", program_name(), command->name);
        return STATUS_USAGE;
    }
    return command->run(args, error);
}

static int run_words(const CommandSection *sections, char *const *words, GError **error)
{
    static char *const version[] = {"version", "--client", NULL};
    if (*words && g_str_equal(*words, "--version"))
        words = version;
    bool help = *words && g_str_equal(*words, "help");
    words += help;

    g_autoptr(GPtrArray) others = g_ptr_array_new();
    const Command *command = command_find(sections, words, others);
    if (!command)
        return run_without_command(sections, words, error);
    if (help || asks_for_help(words)) {
        help_print_command(command);
        return STATUS_DONE;
    }
    g_ptr_array_add(others, NULL);
    return run_command(command, (char *const *)others->pdata, error);
}

int command_dispatch(const CommandSection *sections, char *const *words)
{
    g_autoptr(GError) error = NULL;
    int status = run_words(sections, words, &error);

    /* A reader that stops early, as head does, is no failure. */
    if ((fflush(stdout) || ferror(stdout)) && errno != EPIPE && !error)
        fail_with(&error, KILN_ERROR_FAILED, "cannot write the output: %s", g_strerror(errno));
    if (!error)
        return status;
    report_error(error);
    return g_error_matches(error, KILN_ERROR, KILN_ERROR_USAGE) ? STATUS_USAGE : STATUS_FAILED;
}
