/* The collector's HTTP interface. To add a route, write its handler and list it in routes.c. */
#pragma once

#include "lib/net/server/http_request.h"

/* The server's `admit`, whose data is the Collector. Every request passes through it: it checks the
 * origin, finds the route and gets the caller's scope, all before a body is read. */
void api_admit(HttpRequest *request, void *collector);
