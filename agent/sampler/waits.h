/* The programs that measure off-CPU time, which bpf/waits.bpf.h explains. They exist only while a
 * target wants them, so a node that profiles only CPU time runs nothing at a context switch. */
#pragma once

#include "agent/sampler/programs.h"

typedef struct Waits Waits;

/* `programs` must outlive the result. */
Waits *waits_new(const Programs *programs, KernelVersion kernel, GError **error);
void waits_free(Waits *waits);

/* Has the threads that are waiting report their time so far, and gives that up to `patience` ns.
 * With `last`, none holds its time back for a better stack. */
void waits_scan(Waits *waits, bool last, int64_t patience);
