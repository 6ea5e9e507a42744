#include "cli/frame/command.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/frame/help.h"
#include "cli/frame/report.h"
#include "cli/frame/suggest.h"

const Command *command_at(const CommandSection *sections, unsigned index)
{
    for (; sections->title; sections++)
        for (const Command *const *command = sections->commands; *command; command++)
            if (index-- == 0)
                return *command;
    return NULL;
}

/* The indexes of the first two words that `command` would take as operands, or -1. */
static void find_operands(const Command *command, char *const *words, int found[2])
{
    found[0] = found[1] = -1;
    for (int i = 0, count = 0; words[i] && count < 2 && !g_str_equal(words[i], "--"); i++) {
        if (words[i][0] != '-')
            found[count++] = i;
        else if (words[i + 1] && flag_awaiting_value(command->groups, words[i]))
            i++;
    }
}

/* How many of the words at `found` spell the command's name: 0 if they do not. */
static int name_words(const Command *command, char *const *words, const int found[2])
{
    if (found[0] < 0)
        return 0;
    if (g_str_equal(command->name, words[found[0]]))
        return 1;
    g_autofree char *pair =
        g_strjoin(" ", words[found[0]], found[1] < 0 ? NULL : words[found[1]], NULL);
    return g_str_equal(command->name, pair) ? 2 : 0;
}

const Command *command_find(const CommandSection *sections, char *const *words, GPtrArray *others)
{
    /* In "-n top list", only a command that knows -n can tell that "top" is its value. Where the
     * commands disagree, one that skipped a flag's value knows better. */
    const Command *best = NULL;
    int best_found[2] = {-1, -1};
    const Command *command;
    for (unsigned i = 0; (command = command_at(sections, i)); i++) {
        int found[2];
        find_operands(command, words, found);
        int count = name_words(command, words, found);
        if (count && found[0] > best_found[0]) {
            best = command;
            best_found[0] = found[0];
            best_found[1] = count == 2 ? found[1] : -1;
        }
    }
    for (int i = 0; words[i]; i++)
        if (i != best_found[0] && i != best_found[1])
            g_ptr_array_add(others, words[i]);
    return best;
}

static bool asks_for_help(char *const *words)
{
    for (; *words && !g_str_equal(*words, "--"); words++)
        if (g_str_equal(*words, "-h") || g_str_equal(*words, "--help"))
            return true;
    return false;
}

/* The word in the place of a command's name, or NULL. */
static const char *typed_name(const CommandSection *sections, char *const *words)
{
    int last = -1;
    const Command *command;
    for (unsigned i = 0; (command = command_at(sections, i)); i++) {
        int found[2];
        find_operands(command, words, found);
        if (found[0] < 0)
            return NULL;
        last = MAX(last, found[0]);
    }
    return last < 0 ? NULL : words[last];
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
    const char *typed = typed_name(sections, words);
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

    g_autoptr(GPtrArray) others = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    const Command *command = command_find(sections, words, others);
    if (!command)
        return run_without_command(sections, words, error);
    if (help || asks_for_help(words)) {
        help_print_command(command);
        return STATUS_DONE;
    }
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
