/* From a command line to its help, or to its command and then its error. */
#pragma once

#include "cli/frame/command.h"

/* Runs the command that `words` name, and returns the exit status. */
int command_dispatch(const CommandSection *sections, char *const *words);
