/* One computation: a topic's sliding window, fed by tapped seconds and by reads of the store. It
 * does no I/O and reads no clock. One thread at a time may use it. */
#pragma once

#include "collector/live/audits.h"
#include "collector/live/backfill.h"
#include "collector/live/live_tree.h"
#include "collector/live/sliding.h"

typedef struct {
    Topic *topic;
    Audits *audits;
    LiveTree *tree;
    Sliding *sliding;
    char *unit;    /* NULL until there is data */
    bool averaged; /* whether its type has turned out to be a snapshot */

    /* What the last step left, which messages describe. */
    int64_t from, to;
    GArray *changes; /* from sliding_move */
    TableSize size;  /* that of the tree's table at the last step */
    bool renumbered; /* if so, no delta leads here */

    GArray *tapped_maps; /* one for each table that seconds came on lately */
    GHashTable *matches; /* Series *, to its SeriesMatch */
    GHashTable *notices; /* a warning, to the int64_t time at which it lapses */
    unsigned steps;
} Feed;

/* `now` is when the first read of the store begins. */
Feed *feed_new(Topic *topic, int64_t now);
void feed_free(Feed *feed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Feed, feed_free)

/* The start of the oldest window that the topic needs at `now`. */
int64_t feed_oldest(const Topic *topic, int64_t now);

/* These three take effect at the next step, and a message may be made only after that. */
void feed_fill(Feed *feed, const Backfill *backfill, int64_t now);
void feed_add_seconds(Feed *feed, const GPtrArray *seconds, int64_t now);
void feed_finish_audit(Feed *feed, const Backfill *backfill, int64_t now);

/* Whether [*from, *to) should now be read for feed_finish_audit. One read at a time. */
bool feed_start_audit(Feed *feed, int64_t now, int64_t *from, int64_t *to);

void feed_warn(Feed *feed, const char *warning, int64_t until);

/* Moves the window to end at the last whole second. After an error the feed is of no more use. */
bool feed_step(Feed *feed, int64_t now, GError **error);

size_t feed_bytes(const Feed *feed);
