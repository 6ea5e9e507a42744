/* Keeps other sites' pages from using a visitor's browser to reach the collector. */
#pragma once

#include "lib/net/server/http_request.h"

typedef struct {
    /* A listener on loopback answers only to loopback names, or a page could point its own name at
     * 127.0.0.1 and so be of the same origin. */
    bool loopback;
    const char *const *allowed; /* other origins, such as "https://dash.example.com", or "*" */
} OriginPolicy;

/* Checks Host and Origin, and adds the CORS headers that an allowed origin needs. */
bool origin_check(const OriginPolicy *policy, HttpRequest *request, GError **error);
