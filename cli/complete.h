/* Completes a command line in the protocol that kubectl uses with its plugins (Cobra's): one
 * candidate a line, with an optional tab and description, and then ":" and a directive. */
#pragma once

/* kubectl looks for a program of this name on PATH. */
#define COMPLETER_NAME "kubectl_complete-kiln"

/* `words` follow the program's name, and the last is the one being typed. */
void complete_print(char *const *words);
