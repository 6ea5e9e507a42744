/* Serves the web UI on loopback, and passes /api/v1/ on to the collector with the user's token. It
 * answers only pages of its own origin that have its key, so that no other site and no other
 * account on the machine can borrow that token. */
#pragma once

#include "cli/ui/upstream.h"

/* The browser keeps its history by origin, so the port stays the same where it can. */
#define PROXY_DEFAULT_PORT 7075

typedef struct Proxy Proxy;

/* Borrows `upstream`. Port 0 takes any free one. */
Proxy *proxy_start(Upstream *upstream, unsigned port, GError **error);
void proxy_free(Proxy *proxy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Proxy, proxy_free)

/* "http://127.0.0.1:7075/#key=...", which is a secret. Free it. */
char *proxy_link(const Proxy *proxy);

/* Whether a browser has come with the key. */
bool proxy_was_used(const Proxy *proxy);
