/* What is known of each agent's run: when it was last heard from, and what it said. Any thread may
 * call. A run that is not known is ignored. */
#pragma once

#include "collector/store/store.h"
#include "proto/agent.pb-c.h"
#include "proto/peer.pb-c.h"

#define MAX_AGENT_STATUS_BYTES (256 << 10)

#define INGEST_SILENT_AFTER (15 * NS_PER_SECOND)

/* A run with no connection is forgotten after this long, or sooner past this many. */
#define RUN_MEMORY NS_PER_HOUR
#define MAX_REMEMBERED_RUNS 20000

typedef struct Registry Registry;

Registry *registry_new(void);
void registry_free(Registry *registry);

void registry_connected(Registry *registry, const Kiln__Hello *hello, int64_t now);
void registry_disconnected(Registry *registry, const char *run_id);
void registry_heard(Registry *registry, const char *run_id, int64_t now);
void registry_set_status(Registry *registry, const char *run_id, const char *json);

/* The run said Goodbye, so its silence hides nothing. */
void registry_finished(Registry *registry, const char *run_id);

/* Counts a window that was stored, was a duplicate or was refused. */
void registry_count(Registry *registry, const StoreWindow *window);

/* Of Kiln__RunNews *: what another collector needs to tell which nodes are silent. It leaves out
 * runs with no connection here that were heard from since `fresh`, as their own collector tells. */
GPtrArray *registry_news(Registry *registry, int64_t fresh);

/* Takes another collector's news, in any order and any number of times. */
void registry_learn(Registry *registry, const Kiln__RunNews *news, int64_t now);

/* Forgets the runs that are due, and returns their ids. */
GPtrArray *registry_expire(Registry *registry, int64_t now);

/* As ingest.h describes. */
json_t *registry_to_json(Registry *registry, int64_t now);
GHashTable *registry_silent_nodes(Registry *registry, int64_t now);

void registry_write_metrics(Registry *registry, GString *out);
