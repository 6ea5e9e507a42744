/* The agent's own process: what it costs and what it may do. */
#pragma once

#include "lib/base/json.h"

/* Of the agent and its children, without the time of its BPF programs. */
typedef struct {
    double cpu_seconds;
    size_t memory_bytes; /* resident and anonymous */
} SelfCost;

SelfCost self_cost(void);

/* An array of the names of the capabilities that the agent can use and lacks. */
json_t *self_missing_capabilities(void);
