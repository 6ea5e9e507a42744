#include "cli/frame/command.h"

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

const char *command_typed_name(const CommandSection *sections, char *const *words)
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
