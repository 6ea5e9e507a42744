#include "cli/commands.h"

const CommandSection command_sections[] = {
    {
        "Other commands",
        {
            &version_command,
        },
    },
    {0},
};
