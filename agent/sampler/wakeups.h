/* Decides when the sampler is woken, which costs as much as several samples.
 *
 * Process events cover the whole node, and nearly all can wait for the next collection. BPF says
 * when one cannot: a target has run a new program, or was sampled in code that is not known. More
 * libraries then tend to follow, so the sampler looks again for as long as they do. */
#pragma once

#include <stdbool.h>

typedef struct Wakeups Wakeups;

Wakeups *wakeups_new(void);
void wakeups_free(Wakeups *wakeups);

void wakeups_watch(Wakeups *wakeups, int fd);

int wakeups_fd(const Wakeups *wakeups);

/* Call after each round of work, with whether a target had mapped new files. */
void wakeups_adjust(Wakeups *wakeups, bool met_new_files);
