/* The programs that measure off-CPU time, which bpf/waits.bpf.h explains. They exist only while a
 * target wants them, so a node that profiles only CPU time runs nothing at a context switch. */
#pragma once

#include "agent/kernel/programs.h"

typedef struct Waits Waits;

Waits *waits_new(Programs *programs, GError **error);

/* Loads for waits the walkers that `programs` has gained. */
void waits_follow_walkers(Waits *waits);

/* A scan can be stuck on a hung mount, so this waits for none: the programs then run until the scan
 * ends, and new ones beside them would count time twice. */
void waits_free(Waits *waits);
bool waits_are_scanning(Waits *waits);

/* A warning for the status, or NULL. */
const char *waits_problem(Waits *waits);

/* Has the threads that are waiting report their time so far, and gives that up to `patience` ns.
 * With `last`, none holds its time back for a better stack. */
void waits_scan(Waits *waits, bool last, int64_t patience);
