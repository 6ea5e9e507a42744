/* The first half of building a CallTree: the whole tree in its shape, with sums, in no order. */
#pragma once

#include "lib/profile/call_tree.h"

#define MAX_SIDES 2

typedef struct {
    SiteTree *owner; /* holds the sites */
    SiteNode *nodes; /* a parent is before its children */
    uint32_t count;
    unsigned sides;
    NodeValue *values[MAX_SIDES]; /* for each side, one for each node */
} SummedTree;

SummedTree summed_tree_build(const Profile *const *profiles, unsigned sides,
                             const TreeOptions *options);
void summed_tree_clear(SummedTree *tree);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SummedTree, summed_tree_clear)
