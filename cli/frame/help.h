/* Writes --help from the commands' own definitions. */
#pragma once

#include "cli/frame/command.h"

void help_print_overview(const CommandSection *sections);
void help_print_command(const Command *command);
