/* The first half of building a CallTree: the tree with its sums, in no order. */
#pragma once

#include "lib/profile/profile.h"
#include "lib/profile/tree_options.h"

#define MAX_SIDES 2

typedef struct {
    SiteTree *owner; /* holds the sites */
    SiteNode *nodes; /* a parent is before its children */
    uint32_t count;
    unsigned sides;
    NodeValue *values[MAX_SIDES]; /* for each side, one for each node */
    bool *chosen; /* by site, whether it is in TreeOptions.function; NULL without one */
} SummedTree;

/* Top down. */
SummedTree summed_tree_build(const Profile *const *profiles, unsigned sides,
                             const TreeOptions *options);
void summed_tree_clear(SummedTree *tree);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SummedTree, summed_tree_clear)

/* As memory_reserve. A refusal cuts the tree down to its root. */
bool summed_tree_reserve(SummedTree *tree, size_t bytes);

/* Replaces a top-down tree with the shape TREE_CALLEES. */
void summed_tree_keep_callees(SummedTree *tree);

/* Heaviest first, by the larger of a node's shares of each side. */
int summed_tree_compare_weights(const SummedTree *tree, uint32_t a, uint32_t b);

/* A queue of the tree's nodes, which holds `first`. The heaviest comes out
 * first. Ties go by path, so the order does not depend on that of the samples. */
GArray *summed_tree_queue_new(const SummedTree *tree, uint32_t first);
void summed_tree_queue_add(const SummedTree *tree, GArray *queue, uint32_t node);
bool summed_tree_queue_pop(const SummedTree *tree, GArray *queue, uint32_t *node);

/* The keys of TreeOptions.focus: the root's, and a child's from its parent's. */
#define ROOT_KEY UINT64_C(0xcbf29ce484222325)
uint64_t path_key_extend(uint64_t key, const Site *site);

/* The same with names in place of labels, which finds a node too. */
uint64_t path_key_extend_by_name(uint64_t key, const Site *site);

typedef uint64_t (*KeyExtender)(uint64_t key, const Site *site);
