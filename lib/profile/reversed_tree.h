/* The shapes that read stacks from the inside out: TREE_INVERTED and TREE_CALLERS. */
#pragma once

#include "lib/profile/summed_tree.h"

/* Replaces a top-down tree with its reversal. Reversed stacks share little, so the whole of it
 * would take a node for every frame of every stack. Only the nodes that `max_nodes` and `focus`
 * will keep get their self and their children; those children have just a total. */
void summed_tree_reverse(SummedTree *tree, const TreeOptions *options);
