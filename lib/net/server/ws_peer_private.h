/* The inside of the WebSocket server. ws_hub.c runs libwebsockets on one thread; ws_peer.c is the
 * side that other threads see. One lock, the hub's, guards what they share. */
#pragma once

#include <libwebsockets.h>

#include "lib/net/server/ws_peer.h"

#define WS_FRAGMENT_BYTES 65536
#define WS_MAX_CLOSE_REASON_BYTES 123

/* A connection whose handshake has been read, and what is to be done with it. */
typedef struct {
    int socket; /* the hub's to close; -1 if there was none to be had */
    char key[sizeof "dGhlIHNhbXBsZSBub25jZQ=="];
    void (*on_closed)(void *owner); /* may be NULL */
    void *owner;
    const WsService *service;
    void *data;
    GDestroyNotify free_data;
} WsHandover;

typedef struct {
    struct lws_context *context;
    struct lws_vhost *vhost;
    lws_retry_bo_t idle_policy;
    lws_sorted_usec_list_t timer;
    GThread *thread;
    WsPeer *adopting;
    bool mid_message; /* whether this round moved only a part of some message */
    unsigned char fragment[LWS_PRE + WS_FRAGMENT_BYTES];

    GMutex lock;
    GCond changed;
    GHashTable *peers; /* those that are not gone */
    GHashTable *pools; /* a GThreadPool for each WsService */
    GQueue dirty;      /* peers that the network thread must look at */
    unsigned sessions; /* peers that have not been freed */
    bool closing, stopping;
} WsHub;

typedef struct {
    GBytes *head, *body;
} WsMessage;

struct WsPeer {
    WsHub *hub;
    WsHandover handover;

    /* The network thread's. */
    struct lws *wsi;
    bool established, paused;
    unsigned age; /* in seconds */
    GByteArray *partial;
    size_t sent_bytes; /* of the outbox's first message */

    /* The worker's. */
    void *session;
    bool opened;

    /* Under the lock. */
    GQueue inbox, outbox;
    size_t inbox_bytes;
    WsBacklog backlog;
    WsCloseCode close_code;
    char close_reason[WS_MAX_CLOSE_REASON_BYTES + 1];
    bool dirty, scheduled, held, tick_due, overflowed, gone;
};

/* These need the lock held. */
void ws_peer_mark_dirty(WsPeer *peer);
void ws_peer_schedule(WsPeer *peer);
void ws_peer_begin_close(WsPeer *peer, WsCloseCode code, const char *reason);
bool ws_peer_inbox_full(const WsPeer *peer);

void ws_message_free(void *message);
