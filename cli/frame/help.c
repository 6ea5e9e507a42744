#include "cli/frame/help.h"

#include <stdio.h>
#include <string.h>

#include "cli/frame/report.h"

#define HELP_COLUMN 32

static void print_examples(const char *examples)
{
    g_auto(GStrv) lines = g_strsplit(examples, "\n", -1);
    printf("\nExamples:\n");
    for (char **line = lines; *line; line++) {
        if (line != lines && **line == '#')
            printf("\n");
        if (**line == '$')
            printf("  %s%s\n", program_name(), *line + 1);
        else if (**line)
            printf("  %s\n", *line);
    }
}

static void print_flag(const Flag *flag)
{
    int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");
    width += printf("--%s", flag->name);
    if (flag->kind != FLAG_SWITCH)
        width += printf(" %s", flag->value);
    if (width + 2 > HELP_COLUMN) {
        printf("\n");
        width = 0;
    }
    printf("%*s%s", HELP_COLUMN - width, "", flag->help);
    if (flag->fallback)
        printf(" (default %s)", flag->fallback);
    printf("\n");
}

void help_print_command(const Command *command)
{
    printf("%s.\n\nUsage:\n  %s %s [flags]%s%s\n", command->summary, program_name(), command->name,
           command->usage ? " " : "", command->usage ? command->usage : "");
    if (command->description)
        printf("\n%s\n", command->description);
    print_examples(command->examples);

    const char *title = "";
    for (const FlagGroup *const *group = command->groups; *group; group++) {
        if (!g_str_equal(title, (*group)->title))
            printf("\n%s:\n", (*group)->title);
        title = (*group)->title;
        for (const Flag *flag = (*group)->flags; flag->name; flag++)
            print_flag(flag);
    }
}

void help_print_overview(const CommandSection *sections)
{
    printf("Kiln shows which function, in which pod, uses the CPU: live, and for any past hour.\n"
           "\nUsage:\n  %s COMMAND [flags]\n",
           program_name());
    for (const CommandSection *section = sections; section->title; section++) {
        printf("\n%s:\n", section->title);
        for (const Command *const *command = section->commands; *command; command++)
            printf("  %-12s%s\n", (*command)->name, (*command)->summary);
    }
    print_examples("# Which services use the most CPU?\n"
                   "$ top -A --by service\n"
                   "# Which functions does one of them spend it in?\n"
                   "$ top deploy/web --since 1h\n"
                   "# What did the last release change?\n"
                   "$ diff deploy/web --previous\n");
    printf("\n\"%s COMMAND --help\" shows a command's flags and more examples.\n", program_name());
}
