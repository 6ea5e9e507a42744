/* What is remembered of an endpoint between scrapes, to turn its cumulative profiles into deltas.
 */
#pragma once

#include "collector/scrape/endpoint.h"
#include "lib/profile/profile.h"

typedef struct Counters Counters;

/* What a process did before `since` may have been stored already. */
Counters *counters_new(int64_t since);
void counters_free(Counters *counters);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Counters, counters_free)

/* Leaves in a cumulative profile, fetched at its `from`, what is new, and sets its `pod_time`.
 * False if that is unknown: the process is older than the scraping, and this is its first profile.
 */
bool counters_take(Counters *counters, const Endpoint *endpoint, Profile *profile);

/* Ends a scrape. Unless its profiles were `stored`, the next scrape counts what they held. */
void counters_settle(Counters *counters, bool stored);
