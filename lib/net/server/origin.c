#include "lib/net/server/origin.h"

#include "lib/net/server/listener.h"

static bool has_authority(const char *origin, const char *authority)
{
    const char *scheme_end = strstr(origin, "://");
    return authority && scheme_end && g_ascii_strcasecmp(scheme_end + 3, authority) == 0;
}

static bool host_is_allowed(const OriginPolicy *policy, const char *host)
{
    for (const char *const *origin = policy->allowed; origin && *origin; origin++)
        if (has_authority(*origin, host))
            return true;
    return !policy->loopback || !host || host_is_loopback(host);
}

static bool origin_is_listed(const OriginPolicy *policy, const char *origin)
{
    for (const char *const *listed = policy->allowed; listed && *listed; listed++)
        if (g_str_equal(*listed, "*") || g_ascii_strcasecmp(*listed, origin) == 0)
            return true;
    return false;
}

/* A proxy may have changed Host. A page can set neither of the other headers on another origin. */
static bool is_same_origin(const HttpRequest *request, const char *origin)
{
    return has_authority(origin, http_request_header(request, "Host")) ||
           has_authority(origin, http_request_header(request, "X-Forwarded-Host")) ||
           g_strcmp0(http_request_header(request, "Sec-Fetch-Site"), "same-origin") == 0;
}

bool origin_check(const OriginPolicy *policy, HttpRequest *request, GError **error)
{
    const char *host = http_request_header(request, "Host");
    if (!host_is_allowed(policy, host))
        return fail_with(error, KILN_ERROR_DENIED,
                         "the Host \"%s\" is not this machine; use localhost, or start the "
                         "collector with --allow-origin for that name",
                         host);

    const char *origin = http_request_header(request, "Origin");
    if (origin && origin_is_listed(policy, origin)) {
        http_add_header(request, "Access-Control-Allow-Origin", origin);
        http_add_header(request, "Access-Control-Allow-Headers",
                        "Authorization, Content-Type, X-Kiln-Token");
        http_add_header(request, "Access-Control-Expose-Headers", "X-Kiln-Summary");
        http_add_header(request, "Vary", "Origin");
    } else if (origin && !is_same_origin(request, origin)) {
        return fail_with(error, KILN_ERROR_DENIED,
                         "the Origin \"%s\" is not allowed; add it with --allow-origin", origin);
    }
    return true;
}
