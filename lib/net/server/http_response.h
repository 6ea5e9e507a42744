/* The network thread's side of an answer. Handlers make one through http_request.h. */
#pragma once

#include "lib/net/server/http_request_private.h"

/* Hands the answer to libmicrohttpd. */
enum MHD_Result http_response_queue(HttpRequest *request);
