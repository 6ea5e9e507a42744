/* The sending end of one connection from another collector: picks from the outbox what that one's
 * topics match, and sends each stack once. For one thread at a time. */
#pragma once

#include "collector/fleet/outbox.h"
#include "proto/peer.pb-c.h"

typedef struct Relay Relay;

/* The outbox must outlive it. */
Relay *relay_new(Outbox *outbox);
void relay_free(Relay *relay);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Relay, relay_free)

void relay_set_topics(Relay *relay, const Kiln__PeerTopics *topics);

/* Packs `reply` together with the seconds that have not been sent yet. */
GBytes *relay_pack(Relay *relay, Kiln__PeerReply reply, int64_t now);
