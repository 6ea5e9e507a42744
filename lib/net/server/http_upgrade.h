/* Turns a request into a WebSocket. */
#pragma once

#include "lib/net/server/http_request_private.h"
#include "lib/net/server/tls_bridge.h"
#include "lib/net/server/ws_hub.h"

/* Gives an upgraded request to the hub. Its connection is resumed once the socket has closed.
 * `bridge` is NULL without TLS. */
void http_request_hand_over(HttpRequest *request, WsHub *hub, TlsBridge *bridge);
