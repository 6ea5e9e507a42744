/* Samples by time, and each node's sum over a range that moves. Samples come either for one second
 * (from an agent) or for one whole window (from the store). The sums change only in sliding_move,
 * which says how, so whoever mirrors them needs nothing else. */
#pragma once

#include "lib/profile/profile.h"

typedef struct Sliding Sliding;

Sliding *sliding_new(void);
void sliding_free(Sliding *sliding);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sliding, sliding_free)

/* `samples` are of Sample, with no labels. Both copy them. */
void sliding_add_second(Sliding *sliding, int64_t second, const GArray *samples);

/* Replaces all that is held for the window. */
void sliding_set_window(Sliding *sliding, int64_t window, const GArray *samples);

/* The total of what is held for the window, in or out of the range. */
double sliding_window_total(const Sliding *sliding, int64_t window);

/* Makes the sums those of [*from, to) and forgets windows before that. A whole window counts whole,
 * so `from` may move back to its start. Returns a Sample for each node whose sum changed, by node,
 * with the change. NULL, after which it is of no more use, if the sums could overflow. */
GArray *sliding_move(Sliding *sliding, int64_t *from, int64_t to);

int64_t sliding_total(const Sliding *sliding);
int64_t sliding_sum(const Sliding *sliding, StackId node);

/* These two are for right after a move. The first sets `used` for each node that a held sample is
 * on. The second gives each of those another id. */
void sliding_mark_used(const Sliding *sliding, bool *used);
void sliding_renumber(Sliding *sliding, const StackId *new_ids);

size_t sliding_bytes(const Sliding *sliding);
