/* The server's end of a WebSocket. A socket's callbacks run on its service's own workers, in
 * order and one at a time, so they may wait; while they are behind, the socket is not read. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct WsPeer WsPeer;

typedef struct {
    size_t max_message_bytes; /* a longer message closes the socket with 1009 */
    unsigned workers;
    bool binary;           /* the kind of frame that it sends */
    unsigned tick_seconds; /* between calls of `ticked`; 0 for none */

    /* Returns the session that the others get. The peer lasts until `closed` returns. */
    void *(*opened)(WsPeer *peer, void *data);
    void (*received)(void *session, GBytes *message);
    void (*ticked)(void *session);
    void (*closed)(void *session);
} WsService;

typedef enum {
    WS_CLOSE_NORMAL = 1000,
    WS_CLOSE_GOING_AWAY = 1001,
    WS_CLOSE_POLICY = 1008,
    WS_CLOSE_TOO_BIG = 1009,
} WsCloseCode;

/* These are safe from any thread, never wait for the network, and do nothing once it has closed. */

/* Queues one message, made of `head` (which may be NULL) and then `body`. Both are held by
 * reference, so many peers can share a body. A peer that lets WS_MAX_QUEUED_MESSAGES pile up is
 * dropped; senders of optional messages watch ws_peer_backlog instead. */
void ws_peer_send(WsPeer *peer, GBytes *head, GBytes *body);
#define WS_MAX_QUEUED_MESSAGES 1024

/* Messages are numbered from 1 as they are queued. Returns the number of the last one queued, and
 * of the last one that the kernel has taken. */
typedef struct {
    guint64 queued, sent;
    size_t bytes; /* of the bodies in between */
} WsBacklog;
WsBacklog ws_peer_backlog(WsPeer *peer);

/* Stops and resumes reading, for a session that queues work of its own. */
void ws_peer_pause(WsPeer *peer, bool paused);

/* Closes once what is queued has been sent. No more messages are delivered. */
void ws_peer_close(WsPeer *peer, WsCloseCode code, const char *reason);

/* Whether it has closed or is closing, so that work for it can stop. */
bool ws_peer_is_closed(WsPeer *peer);
