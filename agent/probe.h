/* `kiln-agent --probe`: tries on this node all that the agent does, with no cluster or collector.
 * docs/internals/kernels.md has the format of the answer. */
#pragma once

#include "agent/options.h"

/* Prints one JSON object, and returns whether the agent can sample pods' CPU time here. */
bool probe_run(const AgentOptions *options);
