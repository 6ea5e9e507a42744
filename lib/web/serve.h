/* Serves the web UI's files. They hold no data, so they need no token. */
#pragma once

#include "lib/net/server/http_request.h"

/* Answers the request and returns true if it asks for one of them. */
bool web_serve(HttpRequest *request);
