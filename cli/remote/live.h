/* One live subscription (docs/reference/live.md) that outlasts its connections. */
#pragma once

#include "cli/remote/remote.h"

typedef struct Live Live;

/* Borrows `remote`. Nothing is sent until live_next. */
Live *live_new(Remote *remote);
void live_free(Live *live);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Live, live_free)

/* Sets or replaces the subscription: the members of "subscribe" other than op, id and token. */
void live_subscribe(Live *live, const json_t *members);

/* Waits up to about `timeout_ms` for a snapshot or a delta, and leaves `*update` NULL if none came.
 * Once there has been an update, a lost connection is made again; before that, and for a refusal
 * that will not pass, it returns false. */
bool live_next(Live *live, unsigned timeout_ms, json_t **update, GError **error);

/* Why updates have stopped for now, or NULL. */
const char *live_trouble(const Live *live);
