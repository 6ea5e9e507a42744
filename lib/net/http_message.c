#include "lib/net/http_message.h"

void http_response_free(HttpResponse *response)
{
    if (!response)
        return;
    g_hash_table_unref(response->headers);
    g_free(response->body);
    g_free(response);
}

bool http_response_ok(const HttpResponse *response)
{
    return response->status / 100 == 2;
}

const char *http_response_header(const HttpResponse *response, const char *name)
{
    return g_hash_table_lookup(response->headers, name);
}

KilnErrorCode http_status_error_code(unsigned status)
{
    switch (status) {
    case 400:
    case 422:
        return KILN_ERROR_USAGE;
    case 401:
        return KILN_ERROR_UNAUTHENTICATED;
    case 403:
        return KILN_ERROR_DENIED;
    case 404:
        return KILN_ERROR_NOT_FOUND;
    case 409:
    case 410:
        return KILN_ERROR_CONFLICT;
    case 413:
        return KILN_ERROR_LIMIT;
    case 408:
    case 429:
        return KILN_ERROR_UNAVAILABLE;
    default:
        return status >= 500 ? KILN_ERROR_UNAVAILABLE : KILN_ERROR_FAILED;
    }
}

void url_append_query(GString *url, const char *name, const char *value)
{
    if (!value)
        return;
    g_string_append_c(url, strchr(url->str, '?') ? '&' : '?');
    g_string_append_uri_escaped(url, name, NULL, false);
    g_string_append_c(url, '=');
    g_string_append_uri_escaped(url, value, NULL, false);
}

void url_append_segment(GString *url, const char *segment)
{
    g_string_append_c(url, '/');
    /* curl would resolve these two against the path before them. */
    if (g_str_equal(segment, ".") || g_str_equal(segment, ".."))
        g_string_append(url, segment[1] ? "%2E%2E" : "%2E");
    else
        g_string_append_uri_escaped(url, segment, ":", false);
}

bool url_is_loopback(const char *url)
{
    g_autofree char *host = NULL;
    if (!g_uri_split(url, G_URI_FLAGS_PARSE_RELAXED | G_URI_FLAGS_ENCODED, NULL, NULL, &host, NULL,
                     NULL, NULL, NULL, NULL) ||
        !host)
        return false;
    return g_ascii_strcasecmp(host, "localhost") == 0 || g_str_equal(host, "::1") ||
           (g_str_has_prefix(host, "127.") && g_hostname_is_ip_address(host));
}
