/* Where profiles are kept, filtered and summed: one interface, whatever the engine.
 *
 * A read has two steps. store_series finds the series that a selector matches; the caller keeps
 * those of one type, puts them in the query, and asks for a merge, totals or a list.
 *
 * A profile covers a stretch of time. A sum is spread evenly over it, and a snapshot is held
 * throughout it. A range gets its part of each sum, and the average of what was held at each of its
 * moments that anything covers.
 *
 * Every call may wait for a disk, and any thread may make one at any time. */
#pragma once

#include "collector/store/terms.h"

/* Asks for the memory that storing a profile takes. Each write asks for its own, so this is for
 * work that makes several, and must learn before the first whether there is room for the last. */
bool store_reserve(Store *store, const Profile *profile, GError **error);

/* Returns once each of the windows (StoreWindow *) is durable or has its error. After an error
 * that may pass, the caller must hold back the run's later windows until that one is stored. If
 * a window of no run is refused for its time, so are the call's others. */
void store_commit(Store *store, GPtrArray *windows);

/* Stores the profiles of one file, on one table, each with its labels, and returns their id. They
 * last a full retention period from now, whatever their time. Those with no `from` are given a time
 * that ends now. A file that the store has keeps its id, and its profiles are given its time. */
char *store_import(Store *store, const GPtrArray *profiles, GError **error);

/* Whether store_import would take them now. Work that has since stored something, and so is
 * pledged, is not refused for room that others have taken meanwhile. */
bool store_try_import(Store *store, const GPtrArray *profiles, GError **error);

/* Whether a query's range can hold this time: 1970 to 2255. */
bool store_holds_time(int64_t time);

/* The series with a profile that reaches into the range, even one without samples, sorted by key.
 */
GPtrArray *store_series(Store *store, const StoreQuery *query, GError **error);

/* The same, for merges and totals, and with no limit: past it, this gives store_examples, and sets
 * the query's `parts`, which the caller frees. */
GPtrArray *store_select(Store *store, StoreQuery *query, GError **error);

/* At least one of those series for each type and unit, and not many more. */
GPtrArray *store_examples(Store *store, const StoreQuery *query, GError **error);

/* Fails for a query that has parts: for work that needs all of its series at once. */
bool store_check_whole(Store *store, const StoreQuery *query, GError **error);

/* The profile has its own table, the range, its pod time and the warnings, and it fits (see
 * profile_fit). The query has at least one series. */
Profile *store_merge(Store *store, const StoreQuery *query, GError **error);

/* Of a sum, a merge for each window that a profile covers, oldest first, all on one new table. */
GPtrArray *store_windows(Store *store, const StoreQuery *query, GError **error);

/* Of StoreLine *, sorted by value and namespace. */
GPtrArray *store_totals(Store *store, const StoreQuery *query, const StoreGrouping *grouping,
                        GError **error);

/* Of StoredProfile: the newest `limit` (0 for all), newest first. Idle windows are left out,
 * and so are profiles that another source displaces wholly. */
GArray *store_list(Store *store, const StoreQuery *query, unsigned limit, GError **error);

/* The sorted values of a label of the matching series or their samples; for NULL, the names. */
GPtrArray *store_labels(Store *store, const StoreQuery *query, const char *name, GError **error);

/* {"engine", "bytes", "retention", "oldest", "write_error", "set_aside", "labels", ...}, as
 * docs/reference/diagnostics.md lists. */
json_t *store_status(Store *store);

/* Does not wait for a disk. */
void store_write_metrics(Store *store, GString *out);

/* They start as STORE_DEFAULT_LIMITS, and may be changed while no call is running. */
StoreLimits *store_limits(Store *store);

#define DEFAULT_NAMESPACE_SERIES 50000

/* Limits each namespace's series; see docs/reference/limits.md. Call it once, before any write. A
 * push whose label is dropped is told so by its window's `omission`. */
void store_limit_series(Store *store, uint32_t series);

/* No call may be running. */
void store_free(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_free)
