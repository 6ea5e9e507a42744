/* Scans all threads for those that are waiting, and has walkers take the stacks that are wanted.
 *
 * A scan copies other processes' pages, which can block. Another thread may add a walker meanwhile.
 */
#pragma once

#include "agent/kernel/programs.h"

typedef struct Scanner Scanner;

/* `counter` is the link of scan_waits, in `switches`, which must outlive the result. */
Scanner *scanner_new(const Stage *switches, const struct bpf_link *counter);
void scanner_free(Scanner *scanner);

/* There must be one for RUNTIME_NONE before the first scan. */
bool scanner_add_walker(Scanner *scanner, const Walker *walker, GError **error);

/* With `last`, no thread holds its time back for a better stack. */
void scanner_scan(Scanner *scanner, bool last);

/* Whether the agent has had to copy a page itself, and was not allowed to. */
bool scanner_was_denied(const Scanner *scanner);
