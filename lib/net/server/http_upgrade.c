/* Turns a request into a WebSocket. Its connection stays suspended for as long as the socket lasts,
 * so libmicrohttpd leaves it alone, and libwebsockets answers the handshake. */
#include "lib/net/server/http_upgrade.h"

#include <fcntl.h>
#include <netinet/tcp.h>

/* Unsent bytes that the kernel may hold. Kept low so that a slow reader is noticed in seconds,
 * and does not come back to megabytes of stale messages. */
#define MAX_UNSENT_BYTES (128 * 1024)

void http_request_upgrade(HttpRequest *request, const WsService *service, void *data,
                          GDestroyNotify free_data)
{
    request->data = data;
    request->free_data = free_data;
    const char *upgrade = http_request_header(request, "Upgrade");
    const char *key = http_request_header(request, "Sec-WebSocket-Key");
    if (upgrade && g_ascii_strcasecmp(upgrade, "websocket") == 0 && !request->has_body && key &&
        g_regex_match_simple("^[A-Za-z0-9+/]{22}==\\z", key, G_REGEX_RAW, 0) &&
        g_strcmp0(http_request_header(request, "Sec-WebSocket-Version"), "13") == 0) {
        request->service = service;
        return;
    }
    http_add_header(request, "Sec-WebSocket-Version", "13");
    http_refuse(request, KILN_ERROR_USAGE,
                "%s is a WebSocket; a proxy on the way must pass the Upgrade header",
                request->path);
}

static void resume(void *connection)
{
    MHD_resume_connection(connection);
}

void http_request_hand_over(HttpRequest *request, WsHub *hub, TlsBridge *bridge)
{
    int socket = request->socket;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){MAX_UNSENT_BYTES}, sizeof(int));
    request->load->answers[MHD_HTTP_SWITCHING_PROTOCOLS / 100]++;

    WsHandover handover = {.service = request->service,
                           .data = request->data,
                           .free_data = g_steal_pointer(&request->free_data)};
    g_strlcpy(handover.key, http_request_header(request, "Sec-WebSocket-Key"), sizeof handover.key);
    if (bridge) {
        void *session =
            MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)
                ->tls_session;
        handover.socket = tls_bridge_add(bridge, socket, session, resume, request->connection);
    } else {
        handover.socket = fcntl(socket, F_DUPFD_CLOEXEC, 0);
        handover.on_closed = resume;
        handover.owner = request->connection;
    }
    ws_hub_adopt(hub, handover);
}
