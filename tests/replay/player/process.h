/* The process of a case, as walkers and the agent see it: its memory and its perf map. */
#pragma once

#include "lib/base/json.h"

/* No real process has it. */
#define REPLAY_PID 0x7fffffff

/* With a "pid", the case's memory is that of the stopped process, and else its own "memory". */
void process_open(const json_t *saved);

/* Sets "memory" and "unreadable" to what has been read, for a case. "unsaved" lists reads for which
 * the case had no answer. */
void process_close(json_t *result);
