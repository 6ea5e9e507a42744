/* Lets each of an agent's samples through to live views once, whichever collectors it went to.
 *
 * A source is this collector's ingest, or one stream from another collector. Each brings a run's
 * window from its start, so what was sampled is the most that any one source has brought. Any
 * thread may call these. */
#pragma once

#include "collector/ingest/ingest.h"

/* A second that comes later than this after its window's end may be in a view already, by way of
 * the store. It is left to the store. */
#define LATE_AFTER (5 * NS_PER_SECOND)

#define LOCAL_SOURCE 0

typedef struct Overlap Overlap;

/* `tap` is called by one thread at a time. */
Overlap *overlap_new(IngestTap *tap, void *tap_data);
void overlap_free(Overlap *overlap);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Overlap, overlap_free)

bool second_is_late(const IngestSecond *second, int64_t now);

/* A number that no other source has. */
unsigned overlap_new_source(Overlap *overlap);

/* Taps what is new in the second. False if it was left to the store. */
bool overlap_add(Overlap *overlap, unsigned source, const IngestSecond *second, int64_t now);

/* Says that a view has read the store at `now`. From then on, a run's window that has ended and of
 * which nothing was tapped is left to the store: it may be a resend of what the view read. */
void overlap_cut(Overlap *overlap, int64_t now);

/* The start of the first window that had not ended at the latest cut. */
int64_t overlap_last_cut(Overlap *overlap);

/* Forgets the windows that have been late for a while. */
void overlap_expire(Overlap *overlap, int64_t now);
