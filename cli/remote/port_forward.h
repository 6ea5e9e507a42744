/* A `kubectl port-forward` to the collector, on a free loopback port. It ends when it is freed,
 * and also when this process ends in any other way, SIGKILL included. */
#pragma once

#include "cli/frame/args.h"

typedef struct PortForward PortForward;

/* Passes on the cluster flags in `args`, and returns once the port is open. */
PortForward *port_forward_start(const Args *args, const char *service, unsigned port,
                                unsigned timeout_ms, GError **error);
void port_forward_free(PortForward *forward);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PortForward, port_forward_free)

unsigned port_forward_local_port(const PortForward *forward);
