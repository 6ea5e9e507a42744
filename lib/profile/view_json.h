/* Views as JSON, the same from the plugin, the collector and an exported page. Each function
 * returns a new object; callers add their own members, such as "types". */
#pragma once

#include "lib/profile/diff.h"

/* RFC 3339, or null for 0, which is an unknown time. */
json_t *time_json(int64_t time);

/* An array of strings. */
json_t *texts_json(const GPtrArray *texts);

/* {"type", "unit", "total", "from", "to", "pod_seconds", "warnings": []}. Times are RFC 3339, or
 * null where unknown. The three views below start with these members. */
json_t *profile_summary_json(const Profile *profile);

/* {"name", "kind"}, with "label", "file" and "line" where it has them. */
json_t *site_json(const Site *site);

/* Adds "functions": [{site, "self", "total"}], at most `limit` of them, or all for 0. */
json_t *top_json(const Profile *profile, const Top *top, uint32_t limit);

/* Adds "frames": [site] and "nodes": {"parent", "frame", "self", "total", "folded"}, which are
 * columns with one number for each node in depth-first order. Node 0 is the root, with the parent
 * -1. */
json_t *flamegraph_json(const Profile *profile, const CallTree *tree);

/* Adds "root": {site, "self", "total", "folded", "children": [the same]}. */
json_t *tree_json(const Profile *profile, const CallTree *tree);

/* {"type", "unit", "normalize", "warnings", "base": {summary, "scale"}, "new": {summary, "scale"},
 * "base_total", "total", "functions": [{site, "base_self", "self", "change", "base_total",
 * "total", "total_change"}]}, with at most `limit` functions, or all for 0. These values are
 * normalized. Given a tree from call_tree_compare, it also has "frames" and "nodes" as above,
 * with the further columns "base_self", "base_total" and "base_folded". Those values are raw:
 * multiply them by their side's scale. */
json_t *diff_json(const Diff *diff, uint32_t limit, const CallTree *tree);
