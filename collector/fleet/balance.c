#include "collector/fleet/balance.h"

#include <math.h>

#define TOLERATED_SHARE 1.2
#define TOLERATED_AGENTS 2
/* An agent that moves sends all its stacks again. */
#define MOVED_SHARE 0.05

void balance_review(Balance *balance, unsigned others, uint64_t their_agents)
{
    double own = balance->agents, mean = (own + (double)their_agents) / (others + 1);
    bool crowded = own > mean * TOLERATED_SHARE + TOLERATED_AGENTS;
    balance->surplus = crowded ? (int)ceil(own * MOVED_SHARE) : 0;
}

bool balance_sheds(Balance *balance)
{
    return balance->surplus > 0 && atomic_fetch_sub(&balance->surplus, 1) > 0;
}
