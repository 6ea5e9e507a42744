/* Takes the agents' streams (proto/agent.proto), whatever carries them. One thread decodes the
 * messages and feeds the tap; another commits sealed windows in groups and acknowledges them. No
 * call here waits for a disk, and any thread may make one. */
#pragma once

#include "collector/ingest/registry.h"
#include "collector/ingest/tap.h"
#include "collector/ingest/transport.h"
#include "collector/store/store.h"

#define INGEST_MAX_MESSAGE_BYTES (32 << 20)

typedef struct Ingest Ingest;
typedef struct AgentSession AgentSession;

/* The store must outlive the ingest. `tap` may be NULL. */
Ingest *ingest_new(Store *store, IngestTap *tap, void *tap_data);

/* Has the committing thread tell of each window that it has stored. Call it before any session. */
void ingest_on_stored(Ingest *ingest, IngestStored *stored, void *data);

Registry *ingest_registry(Ingest *ingest);

/* Commits the windows that have arrived. Every session must have been closed. */
void ingest_free(Ingest *ingest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ingest, ingest_free)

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
