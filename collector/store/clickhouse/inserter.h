/* Writes windows and imports. What callers bring while one insert is under way goes into the next,
 * since ClickHouse wants few large inserts. */
#pragma once

#include "collector/store/clickhouse/state.h"

Inserter *inserter_new(ClickHouse *store);
void inserter_free(Inserter *inserter);
