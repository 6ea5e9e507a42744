/* Makes the collectors that share a ClickHouse answer as one (docs/architecture.md). They ask each
 * other for what is not in the store: the last seconds, and the state of agents and scrapes. Any
 * thread may call these. */
#pragma once

#include "collector/fleet/balance.h"
#include "collector/fleet/relay.h"
#include "collector/fleet/seal.h"
#include "collector/live/live.h"
#include "collector/scrape/shares.h"
#include "collector/settings/options.h"

typedef struct Fleet Fleet;

/* All three must outlive it. */
Fleet *fleet_new(const CollectorOptions *options, Store *store, Recent *recent);

/* The ingest's tap, in the place of recent_tap. */
void fleet_tap(const IngestSecond *second, void *fleet);

/* Call it before any agent or subscriber connects. */
void fleet_attach(Fleet *fleet, Ingest *ingest, Live *live);

/* Joins the others, once this collector listens on `listening`. */
void fleet_start(Fleet *fleet, const char *listening);

/* Leaves them. After this the ingest and the live views may be freed, and then the fleet. */
void fleet_stop(Fleet *fleet);
void fleet_free(Fleet *fleet);

/* NULL without --scrape. */
Shares *fleet_shares(Fleet *fleet);

/* It sheds nobody without --peer-balance. */
Balance *fleet_balance(Fleet *fleet);

/* Tells the others' subscriptions what live_note_stored tells these. */
void fleet_note_stored(Fleet *fleet, int64_t time);

/* Merges this collector's report with those that the others give now; see reports.h. */
json_t *fleet_status(Fleet *fleet, json_t *report);

/* For one connection from another collector. `report` is NULL unless the poll wants the status. */
Relay *fleet_new_relay(Fleet *fleet);
GBytes *fleet_answer(Fleet *fleet, Relay *relay, const Kiln__PeerPoll *poll, json_t *report);

void fleet_write_metrics(Fleet *fleet, GString *out);

/* This end of a connection from another collector, if its ticket is for this one. */
Seal *fleet_admit(Fleet *fleet, const char *ticket, GError **error);
