/* Decides when the sampler is woken. Process events cover the whole node, and nearly all of them
 * can wait. So each wakes it only just after a target's files have changed, as while a program
 * loads its libraries; at other times they are taken in batches. */
#pragma once

#include <stdbool.h>

typedef struct Wakeups Wakeups;

Wakeups *wakeups_new(int process_events_fd);
void wakeups_free(Wakeups *wakeups);

/* Adds a descriptor that always wakes. */
void wakeups_watch(Wakeups *wakeups, int fd);

int wakeups_fd(const Wakeups *wakeups);

/* Call after each round of work, with whether it met process events and whether they mattered. */
void wakeups_adjust(Wakeups *wakeups, bool had_events, bool targets_changed);
