/* The plugin's commands, each in the file of its name. */
#pragma once

#include "cli/frame/command.h"

extern const Command backup_command;
extern const Command capture_command;
extern const Command check_command;
extern const Command ci_compare_command;
extern const Command ci_run_command;
extern const Command completion_command;
extern const Command diff_command;
extern const Command export_command;
extern const Command flame_command;
extern const Command history_command;
extern const Command labels_command;
extern const Command list_command;
extern const Command record_command;
extern const Command status_command;
extern const Command targets_command;
extern const Command timeline_command;
extern const Command token_command;
extern const Command top_command;
extern const Command tree_command;
extern const Command upload_command;
extern const Command ui_command;
extern const Command version_command;
extern const Command watch_command;
extern const Command why_command;
