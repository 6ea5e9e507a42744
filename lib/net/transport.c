#include "lib/net/transport.h"

#include "lib/base/error.h"
#include "lib/net/http_message.h"

static void *start_libcurl(void *unused)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    return NULL;
}

static char *url_part(CURLU *url, CURLUPart which)
{
    char *part = NULL;
    curl_url_get(url, which, &part, CURLU_DEFAULT_PORT);
    char *copy = g_strdup(part);
    curl_free(part);
    return copy;
}

static bool set_url(Transport *transport, const char *url, GError **error)
{
    CURLUcode problem = curl_url_set(transport->url, CURLUPART_URL, url, 0);
    g_autofree char *scheme = url_part(transport->url, CURLUPART_SCHEME);
    if (problem || (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0))
        return fail_with(error, KILN_ERROR_USAGE,
                         "not a URL of the form http[s]://HOST[:PORT]/PATH: %s",
                         curl_url_strerror(problem ?: CURLUE_UNSUPPORTED_SCHEME));
    transport->host = url_part(transport->url, CURLUPART_HOST);
    transport->port = url_part(transport->url, CURLUPART_PORT);
    transport->authority = g_strconcat(transport->host, ":", transport->port, NULL);
    transport->origin = g_strconcat(scheme, "://", transport->authority, NULL);
    curl_easy_setopt(transport->easy, CURLOPT_CURLU, transport->url);
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    curl_easy_setopt(transport->easy, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    curl_easy_setopt(transport->easy, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    return true;
}

/* curl verifies the URL's host, so that becomes the server name, routed to the real host. */
static void set_server_name(Transport *transport, const char *name)
{
    g_autofree char *route = g_strconcat("::", transport->authority, NULL);
    transport->route = curl_slist_append(NULL, route);
    curl_easy_setopt(transport->easy, CURLOPT_CONNECT_TO, transport->route);
    curl_url_set(transport->url, CURLUPART_HOST, name, 0);
}

/* libcurl knows only the place on the system that built it, and reads neither variable. */
static void trust_the_system(CURL *easy)
{
    const char *const bundles[] = {
        g_getenv("SSL_CERT_FILE") ?: "",
        "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Arch, Alpine */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora, RHEL */
        "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(bundles); i++) {
        if (g_file_test(bundles[i], G_FILE_TEST_IS_REGULAR)) {
            curl_easy_setopt(easy, CURLOPT_CAINFO, bundles[i]);
            curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, bundles[i]);
            break;
        }
    }
    const char *folder = g_getenv("SSL_CERT_DIR");
    if (folder && *folder) {
        curl_easy_setopt(easy, CURLOPT_CAPATH, folder);
        curl_easy_setopt(easy, CURLOPT_PROXY_CAPATH, folder);
    }
}

static void set_pem(CURL *easy, CURLoption file_option, const char *file, CURLoption blob_option,
                    const char *pem)
{
    curl_easy_setopt(easy, file_option, pem ? NULL : file);
    if (pem) {
        struct curl_blob blob = {(void *)pem, strlen(pem), CURL_BLOB_COPY};
        curl_easy_setopt(easy, blob_option, &blob);
    }
}

static void set_tls(CURL *easy, const HttpTls *tls)
{
    trust_the_system(easy);
    if (tls->ca_file || tls->ca_pem) {
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
        set_pem(easy, CURLOPT_CAINFO, tls->ca_file, CURLOPT_CAINFO_BLOB, tls->ca_pem);
    }
    set_pem(easy, CURLOPT_SSLCERT, tls->cert_file, CURLOPT_SSLCERT_BLOB, tls->cert_pem);
    set_pem(easy, CURLOPT_SSLKEY, tls->key_file, CURLOPT_SSLKEY_BLOB, tls->key_pem);
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, tls->insecure ? 0L : 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, tls->insecure ? 0L : 2L);
}

static void set_proxy(CURL *easy, const char *url, const char *proxy)
{
    /* As for kubectl, a SOCKS proxy looks the name up itself, and takes at most a password. */
    g_autofree char *socks = proxy && g_str_has_prefix(proxy, "socks5:")
                                 ? g_strconcat("socks5h", strchr(proxy, ':'), NULL)
                                 : NULL;
    curl_easy_setopt(easy, CURLOPT_SOCKS5_AUTH, (long)CURLAUTH_BASIC);
    if (proxy || url_is_loopback(url)) {
        curl_easy_setopt(easy, CURLOPT_PROXY, socks ?: proxy ?: "");
        curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    }
}

Transport *transport_new(const char *url, const HttpTls *tls, const char *proxy,
                         unsigned connect_timeout_ms, GError **error)
{
    static GOnce started = G_ONCE_INIT;
    g_once(&started, start_libcurl, NULL);
    g_autoptr(Transport) transport = g_new0(Transport, 1);
    CURL *easy = transport->easy = curl_easy_init();
    transport->url = curl_url();
    if (!set_url(transport, url, error))
        return NULL;
    if (tls->server_name)
        set_server_name(transport, tls->server_name);
    set_tls(easy, tls);
    set_proxy(easy, url, proxy);
    /* With HTTP/2, giving up on a silent request would keep its dead connection for the next. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "kiln/" KILN_VERSION);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)connect_timeout_ms);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transport->detail);
    return g_steal_pointer(&transport);
}

void transport_free(Transport *transport)
{
    if (!transport)
        return;
    curl_easy_cleanup(transport->easy);
    curl_url_cleanup(transport->url);
    curl_slist_free_all(transport->route);
    g_free(transport->origin);
    g_free(transport->authority);
    g_free(transport->host);
    g_free(transport->port);
    g_free(transport);
}

static KilnErrorCode error_code_of(CURLcode result)
{
    switch (result) {
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
        return KILN_ERROR_USAGE;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_TOO_MANY_REDIRECTS:
        return KILN_ERROR_FAILED;
    default:
        return KILN_ERROR_UNAVAILABLE;
    }
}

/* " to the proxy HOST:PORT", or "". Only libcurl's message tells whether it took one. */
static char *unreached_proxy(const Transport *transport)
{
    char host[256], port[6];
    long redirects = 0;
    curl_easy_getinfo(transport->easy, CURLINFO_REDIRECT_COUNT, &redirects);
    if (redirects ||
        sscanf(transport->detail, "Failed to connect to %255s port %5s", host, port) != 2 ||
        (strstr(transport->host, host) && g_str_equal(port, transport->port)))
        return g_strdup("");
    return g_strdup_printf(" to the proxy %s:%s", host, port);
}

bool transport_fail(const Transport *transport, CURLcode result, GError **error)
{
    long os_error = 0;
    curl_easy_getinfo(transport->easy, CURLINFO_OS_ERRNO, &os_error);
    if (result == CURLE_COULDNT_CONNECT && os_error) {
        g_autofree char *proxy = unreached_proxy(transport);
        return fail_with(error, KILN_ERROR_UNAVAILABLE, "cannot connect%s: %s", proxy,
                         g_strerror((int)os_error));
    }
    return fail_with(error, error_code_of(result), "%s",
                     *transport->detail ? transport->detail : curl_easy_strerror(result));
}

bool transport_check_headers(const char *const *headers, GError **error)
{
    for (; headers && *headers; headers++)
        if (strpbrk(*headers, "\r\n"))
            return fail_with(error, KILN_ERROR_USAGE, "the header %.*s holds a line break",
                             (int)strcspn(*headers, ":\r\n"), *headers);
    return true;
}
