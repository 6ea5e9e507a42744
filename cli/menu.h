/* Which commands the plugin has, grouped as --help shows them. */
#pragma once

#include "cli/frame/command.h"

/* Ends with {0}. */
extern const CommandSection command_sections[];
