/* Watches the pods that the controller has marked, and scrapes their /debug/pprof endpoints on
 * threads of its own. Any thread may call these. */
#pragma once

#include "collector/access/scope.h"
#include "collector/scrape/harvest.h"

typedef struct Scraper Scraper;

/* `kubeconfig` is NULL for the usual ones, or the pod's account. */
Scraper *scraper_new(const char *kubeconfig, ScrapeSink *sink, void *sink_data, GError **error);

/* Abandons the scrapes that are under way. */
void scraper_free(Scraper *scraper);

/* {"problem", "endpoints": [{"namespace", "pod", "uid", "url", "profiles", "last_scrape",
 * "last_success", "error", "hint"}]}, with the endpoints that `scope` allows. */
json_t *scraper_status(Scraper *scraper, const Scope *scope);

void scraper_write_metrics(Scraper *scraper, GString *out);
