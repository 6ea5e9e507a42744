/* Watches the pods that the controller has marked, and scrapes their /debug/pprof endpoints on
 * threads of its own. Any thread may call these. */
#pragma once

#include "collector/scrape/harvest.h"
#include "collector/scrape/shares.h"

typedef struct Scraper Scraper;

/* `kubeconfig` is NULL for the usual ones, or the pod's account. `shares` must outlive the scraper,
 * and is NULL for a collector that is alone. */
Scraper *scraper_new(const char *kubeconfig, Shares *shares, ScrapeSink *sink, void *sink_data,
                     GError **error);

/* Abandons the scrapes that are under way. */
void scraper_free(Scraper *scraper);

/* {"problem", "endpoints": [{"namespace", "pod", "uid", "url", "profiles", "last_scrape",
 * "last_success", "error", "hint"}]}. With shares, each also has its "collector", and only those
 * that are scraped here have an outcome. */
json_t *scraper_status(Scraper *scraper);

void scraper_write_metrics(Scraper *scraper, GString *out);
