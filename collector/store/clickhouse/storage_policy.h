/* Has ClickHouse itself move old days to other storage, such as S3. */
#pragma once

#include "collector/store/clickhouse/state.h"

/* Gives the large tables the options' policy and their rule for moving, unless they have them.
 * Without a policy it changes nothing. One that ClickHouse lacks or cannot use gives
 * KILN_ERROR_FAILED. */
bool storage_policy_apply(ClickHouse *store, GError **error);
