/* Keeps the process below a limit on its memory, by refusing work that can be refused. Each kind of
 * work has a bound of its own, but those add up to more than a container is usually given. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Call before other threads start. With none set, there is always room. */
void memory_set_limit(size_t bytes);

/* Whether the process can take `more` bytes and still leave a margin for work that is not checked.
 * It takes microseconds. The error is KILN_ERROR_LIMIT. */
bool memory_has_room(size_t more, GError **error);
