/* A profile as a tree with values: the flame graph, the call tree, and callers and callees. */
#pragma once

#include "lib/profile/profile.h"
#include "lib/profile/tree_options.h"

typedef struct {
    uint32_t parent;
    uint32_t depth;
    uint32_t site;
} CallNode;

typedef struct {
    const Site *sites;
    uint32_t site_count;
    uint32_t count;
    CallNode *nodes;   /* in depth-first order; node 0 is the root, at depth 0 */
    NodeValue *values; /* one for each node */
    NodeValue *base;   /* the same for the other side of a comparison, else NULL */
    bool *chosen;      /* by site, whether it is in TreeOptions.function; NULL without one */
    SiteTree *owner;
} CallTree;

/* The tree does not refer to the profile. If memory is refused, it is only a root. */
CallTree *call_tree_new(const Profile *profile, const TreeOptions *options);

/* One tree holding both profiles. Each side's nodes are weighed by their share of that side. */
CallTree *call_tree_compare(const Profile *base, const Profile *profile,
                            const TreeOptions *options);

void call_tree_free(CallTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallTree, call_tree_free)
