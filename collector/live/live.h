/* Live subscriptions (docs/reference/live.md). One thread steps every feed once a second and queues
 * the same bytes for all its subscribers; a few others read the store. Any thread may call
 * these. */
#pragma once

#include "collector/live/recent.h"
#include "collector/live/topic.h"
#include "collector/query/view.h"
#include "lib/net/server/ws_peer.h"

#define MAX_LIVE_FEEDS 1000

typedef struct Live Live;
typedef struct Subscription Subscription;

/* The first three must outlive it. While all windows hold over `max_bytes`, the largest ends each
 * second. */
Live *live_new(Store *store, Ingest *ingest, Recent *recent, size_t max_bytes);

/* How seconds that reach other collectors come to be tapped here too. */
typedef struct {
    /* A topic has gained its first subscriber, or lost its last. It must not wait. */
    void (*follow)(void *data, const Topic *topic, bool wanted);

    /* Called after a read of the store that ends at `to`. Once it returns, whatever that read saw
     * has been tapped here or never will be. */
    void (*catch_up)(void *data, int64_t to);
    void *data;
} LivePeers;

/* Call it before any subscription. */
void live_set_peers(Live *live, LivePeers peers);

/* Every subscription must have been removed. */
void live_free(Live *live);

/* Sends `peer` a snapshot, as soon as there is one, and then updates. With a `view`, which is
 * copied, each of those is that view; with NULL they are deltas. */
Subscription *live_subscribe(Live *live, WsPeer *peer, const char *id, Topic *topic,
                             const View *view, GError **error);

/* Frees the subscription, also one that has ended. Nothing more is sent for it. */
void live_unsubscribe(Live *live, Subscription *subscription);

/* Whether it was ended, with an error that its peer has been sent. */
bool live_has_ended(Live *live, const Subscription *subscription);

/* Says that the store was given a profile, starting at `time`, by something other than an agent. */
void live_note_stored(Live *live, int64_t time);

/* {"subscriptions", "computations", "bytes"} */
json_t *live_status(Live *live);

void live_write_metrics(Live *live, GString *out);
