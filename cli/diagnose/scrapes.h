/* What the collector's status says about scraping. */
#pragma once

#include "cli/diagnose/checklist.h"
#include "lib/base/json.h"

/* Whether the profiles of `type`, which may be NULL, can come to the pod only by scraping. */
bool scrapes_are_the_source(const json_t *pod, const char *type);

/* Adds a line for each of the pod's endpoints, if it has any. An error is a failure where scrapes
 * are the source, and else a warning. Returns whether to go on. */
bool scrapes_check(Checklist *list, const json_t *status, const json_t *pod, const char *type);

/* Prints how many endpoints are scraped, and the errors. */
void scrapes_print(const json_t *status);
