/* Makes one status of several collectors' reports. */
#pragma once

#include "lib/base/json.h"

/* Each of the array's reports is {"address", "version", "started", "agents", "live", "scrapes"}, or
 * {"address", "error"}; at least one is the former. The result has those members but the address,
 * and "collectors": [{"address", "version", "started", "agents", "error"}]. The order of the
 * reports does not matter. */
json_t *reports_merge(const json_t *reports);
