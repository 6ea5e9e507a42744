/* Adds up profiles for views by function, so without their frames' lines and offsets. It joins
 * whole call trees, which for large ones is many times faster than translating. */
#pragma once

#include "lib/profile/profile.h"

typedef struct Outline Outline;

/* The sums go to `samples`, with no labels, on `table`. Both are borrowed. With `joins_builds`, a
 * function keeps only one of its build ids, unless namesakes need them: for sums that are not added
 * up again. */
Outline *outline_new(StackTable *table, GArray *samples, bool joins_builds);
void outline_free(Outline *outline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outline, outline_free)

/* Neither may change until the next flush. These two fail only if memory is refused. */
bool outline_add(Outline *outline, StackTable *table, GArray *samples, GError **error);

/* Appends the sums of what was added since the last call. A stack may come more than once, and
 * with `joins_builds` under several ids. */
bool outline_flush(Outline *outline, GError **error);
