/* A command of the plugin. Each is one file, cli/commands/NAME.c, that defines
 * `const Command NAME_command` and has a line in cli/commands/commands.h and in cli/menu.c. The
 * frame parses its flags, counts its operands, writes its help and reports its error. */
#pragma once

#include "cli/frame/args.h"
#include "lib/base/error.h"

enum {
    STATUS_DONE,
    STATUS_FAILED,
    STATUS_USAGE,
    STATUS_REGRESSION,
};

#define ANY_OPERANDS G_MAXUINT

typedef struct {
    const char *name;        /* one word, or two: "ci run" */
    const char *summary;     /* one line, with no full stop */
    const char *usage;       /* what follows the name: "SOURCE" */
    const char *description; /* wrapped at 100 columns; may be NULL */
    const char *examples;    /* lines of "# comment" and of "$ top deploy/web" */
    const FlagGroup *groups[16];
    unsigned min_operands, max_operands;
    bool runs_program; /* takes `-- COMMAND`; for others, what follows `--` is operands */

    /* Returns the exit status. If it sets `error`, the error's code picks the status instead. */
    int (*run)(const Args *args, GError **error);
} Command;

typedef struct {
    const char *title;
    const Command *commands[12];
} CommandSection;

/* The command at `index`, counting through the sections, or NULL past the last. */
const Command *command_at(const CommandSection *sections, unsigned index);

/* The command that `words` (argv + 1) name, or NULL. `others` gets the other words, borrowed.
 * `sections` ends with {0}. */
const Command *command_find(const CommandSection *sections, char *const *words, GPtrArray *others);

/* The word in the place of a command's name, or NULL. */
const char *command_typed_name(const CommandSection *sections, char *const *words);

/* The status for the outcome of a command's last step. */
static inline int status_of(bool done)
{
    return done ? STATUS_DONE : STATUS_FAILED;
}
