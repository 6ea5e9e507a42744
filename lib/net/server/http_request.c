#include <netdb.h>
#include <poll.h>

#include "lib/net/server/http_request_private.h"

#ifdef __APPLE__
#define POLLRDHUP POLLHUP /* there it is set as soon as the peer has closed its half */
#endif

#define CANCEL_CHECK_US 5000

const char *http_request_method(const HttpRequest *request)
{
    return request->method;
}

const char *http_request_path(const HttpRequest *request)
{
    return request->path;
}

const char *http_request_header(const HttpRequest *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

json_t *http_request_params(const HttpRequest *request)
{
    return request->params;
}

GBytes *http_request_body(const HttpRequest *request)
{
    return request->body;
}

guint64 http_request_declared_bytes(const HttpRequest *request)
{
    const char *length = http_request_header(request, "Content-Length");
    return length ? g_ascii_strtoull(length, NULL, 10) : 0;
}

static char *host_of(const struct sockaddr *address)
{
    char host[NI_MAXHOST];
    socklen_t length =
        address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
    return getnameinfo(address, length, host, sizeof host, NULL, 0, NI_NUMERICHOST) == 0
               ? g_strdup(host)
               : NULL;
}

char *http_request_peer(const HttpRequest *request)
{
    /* The socket itself forgets the address once the client has hung up. */
    g_autofree char *peer =
        host_of(MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
                    ->client_addr);
    struct sockaddr_storage address = {0};
    getsockname(request->socket, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    g_autofree char *own = host_of((struct sockaddr *)&address);
    return g_strcmp0(peer, own) == 0 ? NULL : g_steal_pointer(&peer);
}

bool http_request_hung_up(const HttpRequest *request)
{
    return poll(&(struct pollfd){request->socket, POLLRDHUP}, 1, 0) > 0;
}

/* libmicrohttpd does not watch a suspended connection, so the socket is asked directly. */
bool http_request_cancelled(HttpRequest *request)
{
    gint64 now = g_get_monotonic_time();
    if (!request->cancelled && now >= request->next_cancel_check) {
        request->next_cancel_check = now + CANCEL_CHECK_US;
        if (http_request_hung_up(request))
            request->cancelled = true;
    }
    return request->cancelled || request->load->stopping;
}
