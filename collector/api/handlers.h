/* The handlers that routes.c lists. */
#pragma once

#include "collector/api/call.h"

RouteHandler handle_query, handle_diff, handle_upload, handle_status, handle_backup;
RouteHandler handle_caller;
RouteHandler handle_ingest, handle_push, handle_querier;

extern const WsService AGENT_SOCKET, LIVE_SOCKET, PEER_SOCKET;
