/* Joins a browser's live socket to one of the collector's, and keeps its token fresh. */
#pragma once

#include "lib/net/server/ws_peer.h"

/* Its data is a Loan. The browser's first message must have that one's key as its token. */
extern const WsService RELAY_SOCKET;
