/* The views of view_json.h, written as text with no copy of the whole. Each function writes the
 * members that follow the summary, after a comma: the caller opens and closes the object. `unit` is
 * the profile's. */
#pragma once

#include "lib/base/json_writer.h"
#include "lib/profile/diff.h"

void top_write(Sink *sink, const Top *top, const char *unit, uint32_t limit);
void tree_write(Sink *sink, const CallTree *tree, const char *unit);

/* "frames": [site] and "nodes": {"parent", "frame", "self", "total", "folded"}, which are columns
 * with one number for each node in depth-first order. Node 0 is the root, with the parent -1.
 * With a tree from call_tree_compare, it adds the columns "base_self", "base_total" and
 * "base_folded". Those values are raw: multiply them by their side's scale. */
void flamegraph_write(Sink *sink, const CallTree *tree, const char *unit, const char *base_unit);

/* After diff_summary_json: the functions and, given a tree, the flame graph. */
void diff_write(Sink *sink, const Diff *diff, uint32_t limit, const CallTree *tree);
