/* Tells when descriptors become readable or writable, once for each change: by epoll, or on macOS
 * by kqueue. */
#pragma once

#include <stdbool.h>

/* A set of descriptors, which is one itself, to close. */
int edges_open(void);

void edges_watch(int edges, int descriptor, void *owner);
void edges_forget(int edges, int descriptor);

/* Waits for one change, and returns its owner, or NULL if interrupted. `*broken` says that nothing
 * more can be written there. */
void *edges_next(int edges, bool *broken);
