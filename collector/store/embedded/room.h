/* Keeps the store within its size limit. It takes from the namespace that is furthest over its
 * share: first by thinning, and once nothing is left to thin, by deleting the oldest. */
#pragma once

#include "collector/store/embedded/state.h"

typedef struct Room Room;

Room *room_new(Embedded *store);
void room_free(Room *room);

/* Takes at most one step. True if there may be another to take at once. */
bool room_make(Room *room);
