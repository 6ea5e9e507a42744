/* kubectl-kiln, also installed as kiln. */
#include "cli/commands.h"

int main(int argc, char **argv)
{
    g_autofree char *name = g_path_get_basename(argv[0]);
    g_set_prgname(name);
    return command_dispatch(command_sections, argv + 1);
}
