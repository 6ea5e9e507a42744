/* The callers or the callees of one function as a profile, for what holds stacks and not a tree. */
#pragma once

#include "lib/profile/tree_options.h"

/* A new profile of the stacks that hold the function: from its outermost call down for
 * TREE_CALLEES, and from the root down to that call for TREE_CALLERS. Its tree of that shape is the
 * original's. It fails only if memory is refused. */
Profile *profile_cut(const Profile *profile, TreeShape shape, const char *function, GError **error);
