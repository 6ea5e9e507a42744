/* Takes the place of agent/kernel/programs.c: its walkers are shared libraries. */
#pragma once

#include "agent/kernel/programs.h"
#include "tests/replay/player/walker.h"

/* `architecture` is "x86_64" or "arm64". Only one can exist at a time. */
Programs *kernel_new(const char *architecture);

/* Walks the thread with its process's walker. Returns the records that this sent, as GBytes, with
 * the sample last. */
GPtrArray *kernel_sample(Programs *programs, const ReplayThread *thread);
