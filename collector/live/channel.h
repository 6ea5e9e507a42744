/* A feed and its subscribers: who is sent which message, and when one is skipped. The caller holds
 * one lock over all channels. */
#pragma once

#include <stdatomic.h>

#include "collector/live/messages.h"
#include "collector/live/topic.h"
#include "collector/query/view.h"
#include "lib/net/server/ws_peer.h"

typedef struct {
    atomic_ulong subscriptions, feeds, bytes;
    atomic_ulong messages, message_bytes, skipped;
} LiveCounters;

typedef struct {
    Topic *topic;
    LiveCounters *counters;
    GPtrArray *subscriptions;
    Feed *feed;           /* NULL until it has been filled */
    GPtrArray *unseen;    /* tapped seconds for the feed's next step; NULL until the fill starts */
    GHashTable *messages; /* those made since the last step */

    bool reading;   /* whether a read of the store is queued or under way */
    Backfill *read; /* one that has finished, for the next step */
    atomic_bool closed;
} Channel;

typedef struct Subscription Subscription;

struct Subscription {
    Channel *channel; /* NULL once it has ended */
    WsPeer *peer;
    char *id;
    GBytes *snapshot_head, *delta_head;
    View view;
    char *view_key; /* NULL for deltas */
    guint64 last_message;
    bool in_step; /* whether it was sent the feed's last step */
};

Channel *channel_new(Topic *topic, LiveCounters *counters);
Channel *channel_ref(Channel *channel);
void channel_unref(Channel *channel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Channel, channel_unref)

Subscription *channel_join(Channel *channel, WsPeer *peer, const char *id, const View *view);
void subscription_free(Subscription *subscription);

/* Sends the feed's new step to each subscriber that has taken its last message. */
void channel_publish(Channel *channel);

/* Ends every subscription with the error. */
void channel_fail(Channel *channel, const GError *error);
