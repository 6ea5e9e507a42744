/* A WebSocket's URL, headers, TLS and proxy: checked, and in the form that libwebsockets takes. */
#pragma once

#include "lib/net/websocket_options.h"
#include "lib/net/websocket_tls.h"

#define WEBSOCKET_MAX_HEADER_BYTES 32768

typedef struct {
    char *name; /* for errors: the URL with no credentials or query */
    char *address, *host_header, *path;
    int port;
    GString *headers;
    SSL_CTX *tls;
    const char *tls_rejection;
    char *proxy, *proxy_name;
} WebSocketTarget;

/* The target must not move afterwards. Clear it also after a failure. */
bool websocket_target_init(WebSocketTarget *target, const WebSocketOptions *options,
                           GError **error);
void websocket_target_clear(WebSocketTarget *target);
