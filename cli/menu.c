#include "cli/menu.h"

#include "cli/commands/commands.h"

const CommandSection command_sections[] = {
    {
        "Look at profiles",
        {
            &top_command,
            &ui_command,
            &tree_command,
            &flame_command,
            &watch_command,
            &diff_command,
            &timeline_command,
            &history_command,
            &list_command,
            &labels_command,
        },
    },
    {
        "Take and move profiles",
        {
            &capture_command,
            &record_command,
            &export_command,
            &upload_command,
            &backup_command,
        },
    },
    {
        "Catch regressions in CI",
        {
            &ci_run_command,
            &ci_compare_command,
        },
    },
    {
        "Find out why something is missing",
        {
            &targets_command,
            &status_command,
            &why_command,
            &check_command,
        },
    },
    {
        "Other commands",
        {
            &token_command,
            &completion_command,
            &version_command,
        },
    },
    {0},
};
