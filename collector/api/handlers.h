/* The handlers that routes.c lists. */
#pragma once

#include "collector/api/api.h"

RouteHandler handle_query, handle_diff, handle_upload, handle_status;

extern const WsService AGENT_SOCKET, LIVE_SOCKET;
