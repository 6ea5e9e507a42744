/* Builds only as much of a top-down tree as a cut to its heaviest nodes looks at. */
#pragma once

#include "lib/profile/summed_tree.h"

/* As summed_tree_build, with all of its sites. But only the first `max_nodes` to come out of a
 * queue that starts at the root have their own values and children, and of those some that are
 * not among them are already folded. Of the options, only `by` and `max_nodes` count. */
SummedTree heaviest_tree_build(const Profile *profile, const TreeOptions *options);
