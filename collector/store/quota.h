/* The limit on each namespace's series, which every write passes. It learns what the store has at
 * the first write of each day, so it keeps nothing of its own. Any thread may call these. */
#pragma once

#include "collector/store/engine.h"

Quota *quota_new(Store *store, uint32_t series);
void quota_free(Quota *quota);

/* Has the engine commit what is admitted of the windows. */
void quota_commit(Quota *quota, GPtrArray *windows);

/* Changes the labels of a file's profiles to those that are admitted, with a warning. */
bool quota_admit_file(Quota *quota, const GPtrArray *profiles, GError **error);

/* Makes room for their series, and leaves them as they are. */
bool quota_try_file(Quota *quota, const GPtrArray *profiles, GError **error);

/* Warns a query of the values that its series, or those that it might have matched, have lost.
 * `quota` may be NULL, and must be for a query with no selector. */
void quota_warn(Quota *quota, const StoreQuery *query, const GPtrArray *series);

void quota_write_metrics(Quota *quota, GString *out);
