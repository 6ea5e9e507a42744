/* Makes a request of what arrives, within the limits on its query string and its body. */
#pragma once

#include "lib/net/server/http_request_private.h"

HttpRequest *http_request_new(HttpLoad *load, struct MHD_Connection *connection, const char *method,
                              const char *path);

/* The network thread has one reference, and its worker another. */
HttpRequest *http_request_ref(HttpRequest *request);
void http_request_unref(HttpRequest *request);

/* Frees the body, and gives back its room. */
void http_request_drop_body(HttpRequest *request);

/* Holds a piece of the body, or refuses the request at a limit. */
void http_request_take(HttpRequest *request, const char *bytes, size_t length);
