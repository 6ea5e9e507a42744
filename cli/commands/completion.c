#include <stdio.h>

#include "cli/commands/commands.h"

static const struct {
    const char *shell, *script;
} SCRIPTS[] = {
    {"kubectl", "#!/bin/sh\n"
                "exec kubectl-kiln __complete \"$@\"\n"},

    /* Bash splits words at = and :, so they come from the line itself. */
    {"bash", "_kiln() {\n"
             "    local line=${COMP_LINE:0:COMP_POINT} words word directive=0\n"
             "    read -ra words <<<\"$line\"\n"
             "    [[ $line == *' ' ]] && words+=('')\n"
             "    COMPREPLY=()\n"
             "    while IFS=$'\\t' read -r word _; do\n"
             "        case $word in\n"
             "        :*) directive=${word#:} ;;\n"
             "        *) printf -v word %q \"$word\" && COMPREPLY+=(\"$word\") ;;\n"
             "        esac\n"
             "    done < <(kiln __complete \"${words[@]:1}\" 2>/dev/null)\n"
             "    ((directive & 2)) && compopt -o nospace\n"
             "    ((directive & 4)) && compopt +o default\n"
             "    return 0\n"
             "} 2>/dev/null\n"
             "complete -o default -F _kiln kiln\n"},

    {"zsh", "_kiln() {\n"
            "    local -a lines suffix\n"
            "    lines=(\"${(@f)$(kiln __complete \"${(@)words[2,CURRENT]}\" 2>/dev/null)}\")\n"
            "    local directive=${${lines[-1]#:}:-0}\n"
            "    lines=(\"${(@)${(@)lines[1,-2]}%%$'\\t'*}\")\n"
            "    ((directive & 2)) && suffix=(-S '')\n"
            "    compset -P '-*='\n"
            "    compadd \"${suffix[@]}\" -a lines || ((directive & 4)) || _files\n"
            "}\n"
            "compdef _kiln kiln\n"},
};

static int run(const Args *args, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(SCRIPTS); i++) {
        if (g_str_equal(args_operand(args, 0), SCRIPTS[i].shell)) {
            fputs(SCRIPTS[i].script, stdout);
            return STATUS_DONE;
        }
    }
    return status_of(fail_with(error, KILN_ERROR_USAGE, "completion takes %s, not \"%s\"",
                               completion_command.usage, args_operand(args, 0)));
}

const Command completion_command = {
    .name = "completion",
    .summary = "Print a script for shell completion",
    .usage = "kubectl|bash|zsh",
    .description = "kubectl completes \"kubectl kiln\" in any shell if kubectl_complete-kiln is on "
                   "PATH. It is\n"
                   "installed with the plugin; \"completion kubectl\" prints one, as for a krew "
                   "installation.\n"
                   "The bash and zsh scripts complete the short name, kiln.",
    .examples = "# For kubectl kiln; then make the file executable\n"
                "$ completion kubectl > ~/.local/bin/kubectl_complete-kiln\n"
                "# For kiln\n"
                "$ completion bash >> ~/.bashrc\n",
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
