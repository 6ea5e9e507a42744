/* What the agents sent in the last few seconds, which the store may not have yet. A window's
 * seconds are held together, until the store has had time to commit it. */
#pragma once

#include "collector/ingest/ingest.h"

#define MAX_LIVE_WINDOW NS_PER_HOUR

/* How long after its end, and after its last samples came, a window is taken to be stored. */
#define COMMIT_ALLOWANCE (10 * NS_PER_SECOND)

typedef struct Recent Recent;

Recent *recent_new(void);
void recent_free(Recent *recent);

/* An IngestTap, with the Recent as its data. */
void recent_tap(const IngestSecond *second, void *recent);

/* When the tap was last called, from any thread. */
int64_t recent_last_tap(Recent *recent);

/* The other functions are for one thread at a time. Their arrays hold IngestSecond *. */

/* What was tapped since the last call, which is held from now on. Lets go of old windows. */
GPtrArray *recent_take(Recent *recent, int64_t now);

/* All that has been taken and is still held. */
GPtrArray *recent_held(const Recent *recent);

GPtrArray *seconds_new(void);
void seconds_extend(GPtrArray *seconds, const GPtrArray *more);
