/* The agent on a node: watches its labelled pods, samples them and streams their profiles. */
#pragma once

#include "agent/options.h"

/* Runs until SIGTERM or SIGINT. Fails only at the start, for what waiting cannot mend. */
bool daemon_run(const AgentOptions *options, GError **error);
