/* Views as JSON, the same from the plugin, the collector and an exported page. Each function
 * returns a new object; callers add their own members, such as "types". */
#pragma once

#include "lib/profile/diff.h"

/* How many of a profile's values make one of the unit that JSON shows: 1 but for fractions. */
typedef double Denominator;
Denominator denominator_of(const char *unit);
json_t *value_json(int64_t value, Denominator denominator);

/* RFC 3339, or null for 0, which is an unknown time. */
json_t *time_json(int64_t time);

/* An array of strings. */
json_t *texts_json(const GPtrArray *texts);

/* {"type", "unit", "total", "from", "to", "pod_seconds", "warnings": []}. Times are RFC 3339, or
 * null where unknown. The two views below start with these members. */
json_t *profile_summary_json(const Profile *profile);

/* {"name", "kind"}, with "label", "file" and "line" where it has them. */
json_t *site_json(const Site *site);

/* Adds "functions": [{site, "self", "total"}], at most `limit` of them, or all for 0. */
json_t *top_json(const Profile *profile, const Top *top, uint32_t limit);

/* Adds "root": {site, "self", "total", "folded", "children": [the same]}. */
json_t *tree_json(const Profile *profile, const CallTree *tree);

/* {"type", "unit", "normalize", "warnings", "base": {summary, "scale"}, "new": {summary, "scale"},
 * "base_total", "total"} */
json_t *diff_summary_json(const Diff *diff);

/* {site, "base_self", "self", "change", "base_total", "total", "total_change"}, normalized. */
json_t *diff_row_json(const DiffRow *row);

/* The summary, and "functions": at most `limit` rows, or all for 0. */
json_t *diff_json(const Diff *diff, uint32_t limit);
