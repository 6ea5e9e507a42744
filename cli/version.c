#include "cli/commands.h"
#include "cli/frame/output.h"

static int run(const Args *args, GError **error)
{
    output_line("Client version: %s", KILN_VERSION);
    return STATUS_DONE;
}

static const FlagGroup flags = {
    "Flags",
    (const Flag[]){
        {"client", 0, FLAG_SWITCH, NULL, NULL, "Do not ask the collector"},
        {0},
    },
};

const Command version_command = {
    .name = "version",
    .summary = "Print the version",
    .examples = "# Print the plugin's version\n"
                "$ version --client\n",
    .groups = {&flags},
    .run = run,
};
