/* How a profile is made into a tree, and what each node then holds. */
#pragma once

#include "lib/profile/site_tree.h"

#define DEFAULT_MAX_NODES 8192

typedef enum {
    TREE_TOP_DOWN,
    TREE_INVERTED, /* leaves first: the root's children are where the time is spent */
    TREE_CALLEES,  /* `function` is the root's child, with all that it calls merged below it */
    TREE_CALLERS,  /* `function` is the root's child, with all that calls it merged below it */
} TreeShape;

typedef enum {
    ORDER_BY_NAME,  /* flame graphs: a frame keeps its place */
    ORDER_BY_TOTAL, /* tables: the heaviest first */
} TreeOrder;

/* All zero gives the whole top-down tree by function. */
typedef struct {
    Granularity by;
    TreeShape shape;
    const char *function; /* a name or label; a recursive call counts once, at the outermost */
    TreeOrder order;
    uint32_t max_nodes; /* keep only the heaviest, the root among them; 0 keeps all */

    /* Zoom: spend max_nodes on this node's subtree, keep the path to it, and fold the rest. The
     * key is the 64-bit FNV-1a hash of the sites on the path, from the root's child down: each
     * one's site_to_string, then a newline. 0, or a key that no node has, is the root. */
    uint64_t focus;
} TreeOptions;

static inline bool tree_is_of_function(const TreeOptions *options)
{
    return options->shape == TREE_CALLEES || options->shape == TREE_CALLERS;
}

/* total = self + folded + the children's totals. */
typedef struct {
    int64_t self;
    int64_t folded; /* the totals of children left out by max_nodes or focus */
    int64_t total;
} NodeValue;
