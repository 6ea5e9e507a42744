/* One scrape: fetches an endpoint's profiles, and hands over those of Kiln's types. */
#pragma once

#include "collector/scrape/counters.h"
#include "lib/net/http_client.h"

#define MAX_SCRAPE_BYTES ((size_t)4 << 20)
#define MAX_SCRAPE_PLAIN_BYTES ((size_t)32 << 20) /* once decompressed */
#define MAX_CPU_SCRAPE_SECONDS 60

/* Stores the profiles, and may wait. */
typedef bool ScrapeSink(void *data, const GPtrArray *profiles, GError **error);

/* Any number of threads may share one. */
typedef struct {
    HttpClient *http;
    Cancel *cancel;
    unsigned timeout_ms; /* for each request, beyond the seconds of a CPU profile */
    ScrapeSink *sink;
    void *sink_data;
    GMutex reading; /* a profile takes many times its size to read, so one is read at a time */
} Harvester;

/* Gives the first error, and still stores the profiles that could be fetched. */
bool harvest(Harvester *harvester, const Endpoint *endpoint, Counters *counters, GError **error);

/* What to do about that error, or NULL. Free it. */
char *harvest_hint(const Endpoint *endpoint, const GError *error);
