/* Gives a TLS connection a plain socket as its other end, for libwebsockets, which cannot adopt a
 * TLS session. libmicrohttpd has such a bridge, but in 0.9.75 it moves four bytes at a time. */
#pragma once

#include <gnutls/gnutls.h>

/* One thread, for any number of connections. */
typedef struct TlsBridge TlsBridge;

TlsBridge *tls_bridge_start(void);

/* Returns the plain end, or -1. Once either end has closed, the bridge lets go of the non-blocking
 * `socket` and its `session` by calling `release`; for -1, at once. */
int tls_bridge_add(TlsBridge *bridge, int socket, gnutls_session_t session,
                   void (*release)(void *owner), void *owner);

/* Every plain end must have been closed. Waits until all are released. */
void tls_bridge_free(TlsBridge *bridge);
