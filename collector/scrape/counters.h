/* What is remembered of an endpoint between scrapes, to turn its cumulative profiles into deltas
 * and to let each profile begin where the last one ended. */
#pragma once

#include "collector/scrape/endpoint.h"
#include "lib/profile/profile.h"

typedef struct Counters Counters;

/* What a process did before `since` may have been stored already. */
Counters *counters_new(int64_t since);
void counters_free(Counters *counters);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Counters, counters_free)

/* Sets the time that a profile covers. It was fetched at its `from`, and if it is of the CPU it ran
 * until its `to`. A cumulative one keeps only what is new. False if that is unknown: the process is
 * older than the scraping, and this is its first profile. */
bool counters_take(Counters *counters, const Endpoint *endpoint, Profile *profile);

/* Ends a scrape. Unless its profiles were `stored`, the next scrape counts what they held. */
void counters_settle(Counters *counters, bool stored);
