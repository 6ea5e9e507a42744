/* Takes this process's timers and its program for context switches out of the kernel, and puts them
 * back, in a millisecond or so. The sampler does not notice, so a benchmark can compare adjacent
 * moments with and without it, where loading it anew would take a second. */
#pragma once

#include <stdbool.h>

/* The descriptor of the link to context switches, or -1. */
int probes_find_switch_link(void);

/* While paused, `link` keeps its number and holds the program. Both set errno if they fail. */
bool probes_pause(int link);
bool probes_resume(int link);
