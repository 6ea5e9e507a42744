/* Shares the budget among pieces of work: queries, pushes, uploads, scrapes and the reads of
 * subscriptions. Each asks as it goes, with memory_reserve.
 *
 * All grow side by side while there is room. Once there is none, one has the right of way. Other
 * large work then steps back: it fails, which frees all that it has, and is run again when its own
 * turn comes. So no two wait for each other, and work is refused only if it cannot fit alone.
 * Writes go before reads, and callers take turns. Small work has room of its own above all that. */
#pragma once

#include "collector/memory/budget.h"
#include "lib/base/reserve.h"

typedef struct {
    const char *caller; /* whose turn it uses */
    bool writes;
    size_t body_bytes; /* its own part of what memory_hold_body counts */

    /* May be NULL. Asked while the work waits, on its own thread. */
    bool (*abandoned)(void *data);
    void *abandoned_data;

    /* It is done again soon anyway, so it never waits, and it counts as large. */
    bool optional;
} Work;

/* Calls `attempt` on this thread, and again if it had to step back. The error for want of memory is
 * KILN_ERROR_LIMIT where the work can never fit, and else KILN_ERROR_UNAVAILABLE. */
bool work_run(const Work *work, bool (*attempt)(void *data, GError **error), void *data,
              GError **error);

/* Says that this thread's work will take no more and can no longer be run again, as when its answer
 * has begun. It is refused nothing from then on. Fails if it has been refused already. */
bool work_settle(GError **error);

/* Says that this thread's work has stored something, and so must not be run again. It keeps what it
 * has reserved, which should cover the rest. It no longer waits or steps back, and is refused only
 * what the process could not hold even with no other work. */
void work_pledge(void);
bool work_is_pledged(void);

/* Whether some work is waiting for memory that other work holds. */
bool work_is_waiting(void);

/* Counts more bytes of a body, unless there is no room for them. `held` is all that its caller has.
 * It never waits. */
bool memory_hold_body(size_t bytes, size_t held, GError **error);
void memory_release_body(size_t bytes);

void work_write_metrics(GString *out);
