/* Evens out agents among collectors behind one load balancer. A stream lasts, so a collector that
 * started last would stay idle. One with far more than the mean sends a few away, to land anywhere.
 * Start with zeros. Any thread may call these. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "lib/base/time.h"

#define BALANCE_INTERVAL (10 * NS_PER_SECOND)

typedef struct {
    atomic_int agents; /* connected here */
    atomic_int surplus;
} Balance;

/* Decides how many to send away until the next review, given the other collectors that answer. */
void balance_review(Balance *balance, unsigned others, uint64_t their_agents);

/* Whether the agent that asks should go. */
bool balance_sheds(Balance *balance);
