/* The plugin's commands. */
#pragma once

#include "cli/frame/command.h"

/* In the order of --help; ends with {0}. */
extern const CommandSection command_sections[];

extern const Command version_command;
