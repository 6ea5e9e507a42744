/* What an HTTP client is answered, and the URLs that it asks for. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "lib/base/error.h"

typedef struct {
    unsigned status;
    char *body; /* never NULL, and followed by a NUL that `size` does not count */
    size_t size;
    GHashTable *headers; /* lower-case name to value */
} HttpResponse;

void http_response_free(HttpResponse *response);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpResponse, http_response_free)

/* Whether the status is 2xx. */
bool http_response_ok(const HttpResponse *response);

/* The value of the header with this lower-case name, or NULL. */
const char *http_response_header(const HttpResponse *response, const char *name);

/* The error code that fits a status other than 2xx. */
KilnErrorCode http_status_error_code(unsigned status);

/* Appends "?name=value" or "&name=value", escaped. A NULL value appends nothing. */
void url_append_query(GString *url, const char *name, const char *value);

/* Appends "/" and one escaped path segment. */
void url_append_segment(GString *url, const char *segment);

/* Whether the URL's host is localhost, 127.x.x.x or ::1. */
bool url_is_loopback(const char *url);
