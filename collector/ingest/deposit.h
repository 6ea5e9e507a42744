/* Stores pushed and scraped profiles. */
#pragma once

#include "collector/store/store.h"

/* Files each profile in the window of its `from`, as covering its `pod_time`. Returns once they are
 * durable, so it is not for a network thread. */
bool deposit_profiles(Store *store, const GPtrArray *profiles, GError **error);
