/* The parts of a running collector, which routes reach through their call. */
#pragma once

#include "collector/access/access.h"
#include "collector/fleet/fleet.h"
#include "collector/ingest/ingest.h"
#include "collector/live/live.h"
#include "collector/pods/directory.h"
#include "collector/scrape/scraper.h"
#include "collector/settings/options.h"
#include "collector/signin/flow.h"
#include "lib/net/server/origin.h"

typedef struct {
    const CollectorOptions *options;
    int64_t started;
    OriginPolicy origins;
    SignIn *sign_in; /* NULL without --oidc-issuer */
    Access *access;
    Store *store;
    Recent *recent;
    Ingest *ingest;
    Live *live;
    Fleet *fleet;       /* NULL with the embedded store */
    Scraper *scraper;   /* NULL without --scrape */
    PodDirectory *pods; /* NULL without that or --watch-pods */
} Collector;

/* Borrows the options. */
Collector *collector_open(const CollectorOptions *options, GError **error);

/* No request or socket may be open. */
void collector_free(Collector *collector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Collector, collector_free)

/* Stores pushed or scraped profiles, and tells live subscriptions. It waits for the disk. */
bool collector_deposit(void *collector, const GPtrArray *profiles, GError **error);

/* Tells live subscriptions, here and on other collectors, of a profile that no agent streamed. */
void collector_note_stored(Collector *collector, int64_t from, int64_t to);

/* This collector's part of the status, for all namespaces: {"version", "started", "agents", "live",
 * "scrapes"}. */
json_t *collector_report(Collector *collector);

void collector_write_metrics(void *collector, GString *out);
