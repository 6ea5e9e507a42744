/* A write is acknowledged once one replica has it, and the others fetch it a moment later. */
#pragma once

#include "collector/store/clickhouse/state.h"

/* Waits briefly until the replicas that may answer have all that was written before the query was
 * asked, or else warns it that they may not. */
void replicas_await(ClickHouse *store, const StoreQuery *query);
