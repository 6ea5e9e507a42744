/* The flags that say where the cluster and the collector are. */
#pragma once

#include "cli/frame/args.h"

/* -n, -A */
extern const FlagGroup namespace_flags;

/* --kubeconfig, --context, --kiln-namespace, --port-forward */
extern const FlagGroup cluster_flags;

/* --collector, --token, --token-file, --service-account, --ca-file */
extern const FlagGroup collector_flags;

#define REMOTE_FLAGS &cluster_flags, &collector_flags
