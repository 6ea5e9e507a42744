/* Makes a request of what arrives, within the limits on its query string and its body. */
#pragma once

#include "lib/net/server/http_request_private.h"

HttpRequest *http_request_new(HttpLoad *load, struct MHD_Connection *connection, const char *method,
                              const char *path);

void http_request_free(HttpRequest *request);

/* Holds a piece of the body, or refuses the request at a limit. */
void http_request_take(HttpRequest *request, const char *bytes, size_t length);
