/* The topics that this collector's subscribers watch, as other collectors are told of them. Any
 * thread may call these. */
#pragma once

#include "collector/live/topic.h"
#include "proto/peer.pb-c.h"

typedef struct Demand Demand;

Demand *demand_new(void);
void demand_free(Demand *demand);

/* Counts a topic in or out. */
void demand_follow(Demand *demand, const Topic *topic, bool wanted);

bool demand_is_empty(Demand *demand);

/* Packs `poll`, with the topics if they have changed since `*version`, which starts at 0. */
GBytes *demand_pack(Demand *demand, Kiln__PeerPoll poll, unsigned *version);
