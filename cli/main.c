/* kubectl-kiln, also installed as kiln and, for kubectl's completion, as kubectl_complete-kiln. */
#include "cli/complete.h"
#include "cli/frame/dispatch.h"
#include "cli/menu.h"

int main(int argc, char **argv)
{
    g_autofree char *name = g_path_get_basename(argv[0]);
    g_set_prgname(name);
    if (g_str_equal(name, COMPLETER_NAME))
        complete_print(argv + 1);
    else if (g_strcmp0(argv[1], "__complete") == 0)
        complete_print(argv + 2);
    else
        return command_dispatch(command_sections, argv + 1);
    return STATUS_DONE;
}
