#include "lib/web/serve.h"

#include "lib/web/assets.h"

#define PAGE_POLICY                                                                                \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

bool web_serve(HttpRequest *request)
{
    const char *method = http_request_method(request), *path = http_request_path(request);
    if (*path != '/' || !(g_str_equal(method, "GET") || g_str_equal(method, "HEAD")))
        return false;
    const WebAsset *asset = web_asset_find(path[1] ? path + 1 : "index.html");
    if (!asset)
        return false;

    http_add_header(request, "Content-Security-Policy", PAGE_POLICY);
    http_add_header(request, "Referrer-Policy", "no-referrer");
    /* The names stay the same from one version to the next. */
    http_add_header(request, "Cache-Control", "no-cache");
    g_autoptr(GBytes) body = g_bytes_new_static(asset->text, asset->size);
    http_respond(request, 200, asset->media_type, body);
    return true;
}
