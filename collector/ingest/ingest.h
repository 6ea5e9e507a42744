/* Takes the agents' streams (proto/agent.proto), whatever carries them. One thread decodes the
 * messages and feeds the tap; another commits sealed windows in groups and acknowledges them. No
 * call here waits for a disk, and any thread may make one. */
#pragma once

#include "collector/store/store.h"

#define INGEST_MAX_MESSAGE_BYTES (32 << 20)
#define INGEST_SILENT_AFTER (15 * NS_PER_SECOND)

typedef struct Ingest Ingest;
typedef struct AgentSession AgentSession;
typedef struct Registry Registry;

/* One agent's checked samples of one second. Each sample is tapped once, also when its window is
 * sent again; a resent second can be minutes old, and can stand for the earlier ones of its window.
 * A window reaches the store only after its last second was tapped. */
typedef struct {
    int64_t second; /* its start, in nanoseconds */

    /* Shared by all agents, and replaced about once an hour. To read it outside the tap, keep a
     * reference and hold `table_lock` for reading, briefly. Never add to it. */
    StackTable *table;
    GRWLock *table_lock;

    /* Of StoreEntry, with `active` unset. Neither the array nor anything in it changes again, so
     * g_array_ref keeps it all. */
    GArray *entries;

    const char *run_id; /* only while the tap runs */
} IngestSecond;

/* A copy, with no run id, that lasts until ingest_second_clear. */
static inline IngestSecond ingest_second_keep(const IngestSecond *second)
{
    return (IngestSecond){second->second, stack_table_ref(second->table), second->table_lock,
                          g_array_ref(second->entries)};
}

static inline void ingest_second_clear(void *data)
{
    IngestSecond *second = data;
    stack_table_unref(second->table);
    g_array_unref(second->entries);
}

/* Called on the decoding thread, which it should not hold up. */
typedef void IngestTap(const IngestSecond *second, void *data);

/* The store must outlive the ingest. `tap` may be NULL. */
Ingest *ingest_new(Store *store, IngestTap *tap, void *tap_data);

/* Has the committing thread tell of each window that it has stored. Call it before any session. */
typedef void IngestStored(int64_t window, void *data);
void ingest_on_stored(Ingest *ingest, IngestStored *stored, void *data);

Registry *ingest_registry(Ingest *ingest);

/* Commits the windows that have arrived. Every session must have been closed. */
void ingest_free(Ingest *ingest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ingest, ingest_free)

/* The connection under a session. These are called on any thread, also from agent_session_receive,
 * one at a time, and never once agent_session_close has returned. They must neither block nor call
 * the session. */
typedef struct {
    void (*send)(void *connection, GBytes *message); /* one binary message; borrowed */
    void (*close)(void *connection);                 /* after what was sent has gone out */
    void (*pause)(void *connection, bool paused);    /* stops and resumes reading */
} AgentTransport;

/* `transport` must outlive the session. */
AgentSession *agent_session_open(Ingest *ingest, const AgentTransport *transport, void *connection);

/* Copies one whole binary message. */
void agent_session_receive(AgentSession *session, const void *bytes, size_t length);

/* The connection is gone; frees the session. Sealed windows that have arrived are still stored. */
void agent_session_close(AgentSession *session);

/* The agents heard from in the last hour, by node: [{"node", "run_id", "version", "connected",
 * "silent", "finished", "last_seen", "windows_stored", "windows_refused", "windows_dropped",
 * "last_refusal", "status", "reported"}], where `status` is the agent's own latest report, or null,
 * and `reported` is when that came. */
json_t *ingest_agents(Ingest *ingest);

/* The nodes whose agent went quiet for INGEST_SILENT_AFTER or more, each with an int64_t * that
 * says when a run that stored anything was last heard from there. */
GHashTable *ingest_silent_nodes(Ingest *ingest);

void ingest_write_metrics(Ingest *ingest, GString *out);
