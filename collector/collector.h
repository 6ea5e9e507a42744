/* The parts of a running collector, which routes reach through their call. */
#pragma once

#include "collector/access/access.h"
#include "collector/ingest/ingest.h"
#include "collector/live/live.h"
#include "collector/options.h"
#include "collector/scrape/scraper.h"
#include "lib/net/server/origin.h"

typedef struct {
    const CollectorOptions *options;
    int64_t started;
    OriginPolicy origins;
    Access *access;
    Store *store;
    Recent *recent;
    Ingest *ingest;
    Live *live;
    Scraper *scraper;          /* NULL without --scrape */
    GAsyncQueue *import_slots; /* an import holds one while it runs */
} Collector;

/* Borrows the options. */
Collector *collector_open(const CollectorOptions *options, GError **error);

/* No request or socket may be open. */
void collector_free(Collector *collector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Collector, collector_free)

/* Stores pushed or scraped profiles, and tells live subscriptions. It waits for the disk. */
bool collector_deposit(void *collector, const GPtrArray *profiles, GError **error);

void collector_write_metrics(void *collector, GString *out);
