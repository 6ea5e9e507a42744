/* Runs every WebSocket of a server on one thread. */
#pragma once

#include "lib/net/server/ws_peer_private.h"

WsHub *ws_hub_start(unsigned ping_seconds, GError **error);

/* From any thread. The hub closes the socket and frees the data, also when it is closing. */
void ws_hub_adopt(WsHub *hub, WsHandover handover);

/* Closes every socket and waits for its `closed`. Later sockets are turned away. */
void ws_hub_stop(WsHub *hub);

void ws_hub_free(WsHub *hub);
