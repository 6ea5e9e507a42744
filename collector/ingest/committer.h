/* The thread that stores sealed windows and answers for them. Whatever has arrived during one
 * commit goes into the next, so one sync serves many agents. */
#pragma once

#include "collector/ingest/registry.h"
#include "collector/ingest/session.h"
#include "collector/ingest/tap.h"

typedef struct Committer Committer;

Committer *committer_new(Store *store, Registry *registry);
void committer_on_stored(Committer *committer, IngestStored *stored, void *data);

/* Commits what is waiting first. */
void committer_free(Committer *committer);

/* Takes the window. One that has an error is refused in its turn. */
void committer_add(Committer *committer, AgentSession *session, StoreWindow *window);

/* Ends the session once its earlier windows have been answered. */
void committer_end_session(Committer *committer, AgentSession *session, const char *reason);

/* The more agents there are, the longer it is worth waiting for their windows. */
void committer_set_agents(Committer *committer, unsigned agents);

size_t committer_waiting_bytes(Committer *committer);
