/* The handlers that routes.c lists. */
#pragma once

#include "collector/api/call.h"

RouteHandler handle_query, handle_diff, handle_upload, handle_status, handle_backup;
RouteHandler handle_caller, handle_sign_in_ways, handle_sign_in_start, handle_sign_in_finish,
    handle_sign_in_renew, handle_sign_out;
RouteHandler handle_ingest, handle_push, handle_querier;

extern const WsService AGENT_SOCKET, LIVE_SOCKET, PEER_SOCKET;
