/* Reads a topic's windows from the store. It may wait for a disk, and touches no feed. */
#pragma once

#include "collector/live/topic.h"

typedef struct {
    int64_t from, to;    /* whole windows; those with no profile are empty in the store */
    GPtrArray *profiles; /* one for each window, not yet filtered */
    GPtrArray *warnings; /* of char * */
    bool averaged;       /* whether it is of a snapshot type */
} Backfill;

/* All that the store has of [from, to). For a snapshot type, one profile that averages it. */
Backfill *backfill_read(const QueryContext *context, const Topic *topic, int64_t from, int64_t to,
                        GError **error);

/* Returns all the tapped seconds that the feed will be given, up to this moment; borrowed. */
typedef const GPtrArray *TappedSoFar(void *data);

/* The same, without what the feed also gets from the tap, so that each sample counts once. */
Backfill *backfill_read_untapped(const QueryContext *context, const Topic *topic, int64_t from,
                                 int64_t to, TappedSoFar *tapped, void *data, GError **error);

void backfill_free(Backfill *backfill);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Backfill, backfill_free)
