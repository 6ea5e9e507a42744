/* The HTTP request that opens a WebSocket, and the check of its answer. */
#pragma once

#include "lib/net/transport.h"
#include "lib/net/websocket_options.h"

#define WEBSOCKET_MAX_HEADER_BYTES 32768

typedef struct {
    char *name; /* for errors: the URL with no credentials or query */
    Transport *transport;
    GBytes *request;
    char *proof; /* what the server must answer as Sec-WebSocket-Accept */
} WebSocketHandshake;

/* Checks the options. Clear the handshake also after a failure. */
bool websocket_handshake_init(WebSocketHandshake *handshake, const WebSocketOptions *options,
                              unsigned connect_timeout_ms, GError **error);
void websocket_handshake_clear(WebSocketHandshake *handshake);

/* Whether the answer's status line and headers accept the upgrade. */
bool websocket_handshake_check(const WebSocketHandshake *handshake, const char *head,
                               GError **error);
