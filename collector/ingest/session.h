/* The inside of an AgentSession: what the network, the decoder and the committer share. */
#pragma once

#include <stdatomic.h>

#include "collector/ingest/batch_reader.h"
#include "collector/ingest/transport.h"
#include "lib/net/history.h"

#define PROTOCOL_VERSION 1
#define PROTOCOL_REVISION 1

typedef struct AgentSession AgentSession;

struct AgentSession {
    void *owner;

    GMutex lock;
    const AgentTransport *transport; /* NULL once the connection is gone */
    void *connection;
    size_t queued_bytes;
    bool paused;

    /* Atomic. Once set, nothing more from this connection is stored: a later window would raise the
     * run's high-water mark past one that is missing. */
    int ended;
    atomic_uint_fast64_t unwanted_epoch; /* goes out with each acknowledgement */

    /* The decoder's; the names do not change once they are set. */
    uint64_t number;
    char *run_id, *node;
    BatchReader *reader; /* from Hello until the stream breaks or closes */
    History *history;
    bool broken;

    bool omitting; /* the committer's: whether the last window lost a part, which was logged */
};

AgentSession *session_new(void *owner, const AgentTransport *transport, void *connection);
AgentSession *session_ref(AgentSession *session);
void session_unref(AgentSession *session);

/* Counts bytes into and out of the decoder's queue, and pauses reading while they are too many. */
void session_queued(AgentSession *session, size_t bytes, bool all_are_behind);
void session_dequeued(AgentSession *session, size_t bytes);

void session_detach(AgentSession *session);
bool session_has_ended(AgentSession *session);

void session_welcome(AgentSession *session);
void session_acknowledge(AgentSession *session, int64_t window);

/* Refuses one window for good; the stream goes on. */
void session_refuse(AgentSession *session, int64_t window, const char *reason);

/* Refuses a window for now, or with 0 the connection, and closes it. */
void session_end(AgentSession *session, int64_t window, const char *reason);
