/* Joins a browser's live socket to one of the collector's, and keeps its token fresh. */
#pragma once

#include "lib/net/server/ws_peer.h"

/* Its data is an Upstream. */
extern const WsService RELAY_SOCKET;
