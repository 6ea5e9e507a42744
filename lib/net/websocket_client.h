/* One WebSocket connection to a server, driven by the thread that calls websocket_receive. It pings
 * a quiet server and gives up on a silent one. To connect again, make a new one.
 *
 * Errors name the server and the cause. A refused upgrade names the HTTP status, and has the code
 * UNAUTHENTICATED (401), DENIED (403), NOT_FOUND (404), UNAVAILABLE (429, 5xx) or FAILED. A server
 * that cannot be reached, goes silent or closes gives UNAVAILABLE. The process must ignore SIGPIPE.
 */
#pragma once

#include "lib/net/websocket_options.h"

typedef struct WebSocket WebSocket;

/* Checks the options and keeps copies of them. Sends nothing yet. */
WebSocket *websocket_new(const WebSocketOptions *options, GError **error);

/* Closes the connection; messages that were not written yet are lost. */
void websocket_free(WebSocket *socket);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WebSocket, websocket_free)

/* Blocks until the upgrade is done. */
bool websocket_connect(WebSocket *socket, GError **error);

/* Queue a message; websocket_receive writes it. */
void websocket_send_text(WebSocket *socket, const char *text);
void websocket_send_binary(WebSocket *socket, GBytes *message);

/* The size of the messages that are still queued. */
size_t websocket_queued_bytes(const WebSocket *socket);

/* Writes what is queued and waits for one message, which has a NUL after its last byte. Returns
 * true with `*message` NULL when there is none yet: the time has passed (-1 waits for ever), the
 * queue has emptied, or websocket_wake was called. False means that the connection is over. */
bool websocket_receive(WebSocket *socket, int timeout_ms, GBytes **message, GError **error);

/* These two may be called from any thread, or from a signal handler. After websocket_cancel, the
 * present and every later connect or receive fails with CANCELLED. */
void websocket_wake(WebSocket *socket);
void websocket_cancel(WebSocket *socket);
