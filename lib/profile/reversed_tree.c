#include "lib/profile/reversed_tree.h"

#include "lib/base/reserve.h"
#include "lib/profile/intern.h"

/* One stack, on its way from an inner node of the top-down tree to the root. */
typedef struct {
    uint32_t start, at;
    uint32_t next; /* the next walk that waits at the same reversed node, or 0 */
} Walk;

typedef struct {
    const SummedTree *from;
    TreeShape shape;
    GArray *walks; /* 0 is none */
    InternArray nodes;
    GArray *waiting; /* each node's first walk */
    GArray *values[MAX_SIDES];
    SummedTree tree; /* points into the arrays above */
} Reversal;

static uint32_t add_node(Reversal *reversal, SiteNode node)
{
    uint32_t id = intern_add(&reversal->nodes, &node);
    SummedTree *tree = &reversal->tree;
    if (id == tree->count) {
        tree->count++;
        tree->nodes = reversal->nodes.entries;
        g_array_set_size(reversal->waiting, tree->count);
        for (unsigned side = 0; side < tree->sides; side++)
            tree->values[side] =
                (NodeValue *)g_array_set_size(reversal->values[side], tree->count)->data;
    }
    return id;
}

static void arrive(Reversal *reversal, uint32_t number, uint32_t node)
{
    Walk *walk = &g_array_index(reversal->walks, Walk, number);
    for (unsigned side = 0; side < reversal->tree.sides; side++) {
        NodeValue start = reversal->from->values[side][walk->start];
        int64_t value = reversal->shape == TREE_INVERTED ? start.self : start.total;
        reversal->tree.values[side][node].total += value;
        reversal->tree.values[side][node].self += walk->at ? 0 : value;
    }
    if (walk->at) {
        walk->next = g_array_index(reversal->waiting, uint32_t, node);
        g_array_index(reversal->waiting, uint32_t, node) = number;
    }
}

/* Takes each walk that waits at the node one step on, which adds the node's children. */
static void expand(Reversal *reversal, uint32_t node)
{
    uint32_t number = g_array_index(reversal->waiting, uint32_t, node);
    while (number) {
        Walk *walk = &g_array_index(reversal->walks, Walk, number);
        SiteNode step = reversal->from->nodes[walk->at];
        uint32_t next = walk->next;
        walk->at = step.parent;
        arrive(reversal, number, add_node(reversal, (SiteNode){node, step.site}));
        number = next;
    }
}

static void start_walks(Reversal *reversal)
{
    const SummedTree *from = reversal->from;
    g_autofree bool *inside = g_new0(bool, from->count); /* of a call of the function */
    for (uint32_t id = 0; id < from->count && memory_check(id, NULL); id++) {
        SiteNode node = from->nodes[id];
        bool starts = from->values[0][id].self || from->values[from->sides - 1][id].self;
        if (reversal->shape == TREE_CALLERS) {
            starts = id && !inside[node.parent] && from->chosen && from->chosen[node.site];
            inside[id] = starts || inside[node.parent];
        }
        if (starts) {
            g_array_append_vals(reversal->walks, &(Walk){id, id}, 1);
            arrive(reversal, reversal->walks->len - 1, 0);
        }
    }
}

/* Expands the nodes above the one with this key, and returns it; else the root. */
static uint32_t reach_focus(Reversal *reversal, uint64_t focus, KeyExtender extend)
{
    const SiteNode *nodes = reversal->from->nodes;
    const Site *sites = site_tree_sites(reversal->from->owner, NULL);
    for (unsigned number = 1; focus && number < reversal->walks->len; number++) {
        uint32_t start = g_array_index(reversal->walks, Walk, number).start, end = start;
        uint64_t key = ROOT_KEY;
        for (; end && key != focus; end = nodes[end].parent)
            key = extend(key, &sites[nodes[end].site]);
        if (key != focus)
            continue;

        uint32_t node = 0;
        for (uint32_t at = start; at != end; at = nodes[at].parent) {
            expand(reversal, node);
            node = add_node(reversal, (SiteNode){node, nodes[at].site});
        }
        return node;
    }
    return 0;
}

static void expand_heaviest(Reversal *reversal, uint32_t top, uint32_t budget)
{
    g_autoptr(GArray) candidates = summed_tree_queue_new(&reversal->tree, top);
    for (uint32_t node; budget && memory_check(budget, NULL) &&
                        summed_tree_queue_pop(&reversal->tree, candidates, &node);
         budget--) {
        uint32_t child = reversal->tree.count;
        expand(reversal, node);
        for (; child < reversal->tree.count; child++)
            summed_tree_queue_add(&reversal->tree, candidates, child);
    }
}

void summed_tree_reverse(SummedTree *tree, const TreeOptions *options)
{
    g_autoptr(GArray) walks = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Walk)), 1);
    g_autoptr(GArray) waiting = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    Reversal reversal = {tree,    options->shape,
                         walks,   INTERN_TREE_OF(SiteNode),
                         waiting, .tree = {.owner = tree->owner, .sides = tree->sides}};
    for (unsigned side = 0; side < tree->sides; side++)
        reversal.values[side] = g_array_new(FALSE, TRUE, sizeof(NodeValue));
    add_node(&reversal, (SiteNode){0});
    start_walks(&reversal);

    if (options->max_nodes) {
        uint32_t top = reach_focus(&reversal, options->focus, path_key_extend);
        if (!top)
            top = reach_focus(&reversal, options->focus, path_key_extend_by_name);
        expand_heaviest(&reversal, top, options->max_nodes);
    } else {
        for (uint32_t node = 0; node < reversal.tree.count && memory_check(node, NULL); node++)
            expand(&reversal, node);
    }

    for (unsigned side = 0; side < tree->sides; side++)
        reversal.tree.values[side] = (NodeValue *)g_array_free(reversal.values[side], FALSE);
    reversal.tree.nodes = g_steal_pointer(&reversal.nodes.entries);
    intern_clear(&reversal.nodes);
    tree->owner = NULL;
    summed_tree_clear(tree);
    *tree = reversal.tree;
}
