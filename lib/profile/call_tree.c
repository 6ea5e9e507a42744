/* Picks the nodes to show from a SummedTree, and lays them out depth first. */
#include "lib/profile/call_tree.h"

#include "lib/profile/heaviest_tree.h"
#include "lib/profile/reversed_tree.h"

/* What a table of functions takes, which may be made from the tree. */
#define ROW_BYTES_PER_SITE 96

typedef struct {
    const SummedTree *tree;
    const Site *sites;
    TreeOrder order;
    uint32_t
        *first_child; /* node N's children are children[first_child[N] .. first_child[N + 1]] */
    uint32_t *children;
    bool *kept;
    uint32_t kept_count;
} Layout;

static void layout_clear(Layout *layout)
{
    g_free(layout->first_child);
    g_free(layout->children);
    g_free(layout->kept);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Layout, layout_clear)

static void index_children(Layout *layout)
{
    const SummedTree *tree = layout->tree;
    uint32_t *first = layout->first_child = g_new0(uint32_t, tree->count + 1);
    layout->children = g_new(uint32_t, tree->count);
    for (uint32_t id = 1; id < tree->count; id++)
        first[tree->nodes[id].parent]++;
    for (uint32_t id = 1; id <= tree->count; id++)
        first[id] += first[id - 1];
    for (uint32_t id = tree->count - 1; id > 0; id--)
        layout->children[--first[tree->nodes[id].parent]] = id;
}

static const Site *site_of(const Layout *layout, uint32_t node)
{
    return &layout->sites[layout->tree->nodes[node].site];
}

static int compare_siblings(const void *a, const void *b, void *data)
{
    const Layout *layout = data;
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    int order = layout->order == ORDER_BY_TOTAL
                    ? summed_tree_compare_weights(layout->tree, left, right)
                    : 0;
    return order ? order : site_compare(site_of(layout, left), site_of(layout, right));
}

static uint32_t find_focus(const Layout *layout, uint64_t focus, KeyExtender extend)
{
    if (!focus)
        return 0;
    g_autofree uint64_t *keys = g_new(uint64_t, layout->tree->count);
    keys[0] = ROOT_KEY;
    for (uint32_t id = 1; id < layout->tree->count; id++) {
        keys[id] = extend(keys[layout->tree->nodes[id].parent], site_of(layout, id));
        if (keys[id] == focus)
            return id;
    }
    return 0;
}

static void keep(Layout *layout, uint32_t node)
{
    layout->kept[node] = true;
    layout->kept_count++;
}

/* Grows the kept part down from `top`, always by the heaviest node next to it. */
static void keep_heaviest(Layout *layout, uint32_t top, uint32_t budget)
{
    g_autoptr(GArray) candidates = summed_tree_queue_new(layout->tree, top);
    for (uint32_t node; budget && summed_tree_queue_pop(layout->tree, candidates, &node);
         budget--) {
        keep(layout, node);
        for (uint32_t i = layout->first_child[node]; i < layout->first_child[node + 1]; i++)
            summed_tree_queue_add(layout->tree, candidates, layout->children[i]);
    }
}

static void choose_nodes(Layout *layout, const TreeOptions *options)
{
    const SummedTree *tree = layout->tree;
    layout->kept = g_new0(bool, tree->count);
    uint32_t top = find_focus(layout, options->focus, path_key_extend);
    if (!top)
        top = find_focus(layout, options->focus, path_key_extend_by_name);
    if (options->max_nodes && options->max_nodes < tree->count) {
        keep_heaviest(layout, top, options->max_nodes);
    } else {
        keep(layout, top);
        for (uint32_t id = top + 1; id < tree->count; id++)
            if (layout->kept[tree->nodes[id].parent])
                keep(layout, id);
    }
    while (top) {
        top = tree->nodes[top].parent;
        keep(layout, top);
    }
}

/* Moves the node's kept children to the front of its range, in order, and returns how many there
 * are. The others are folded into the node. */
static uint32_t arrange_children(Layout *layout, uint32_t node)
{
    const SummedTree *tree = layout->tree;
    uint32_t *children = layout->children + layout->first_child[node];
    uint32_t count = layout->first_child[node + 1] - layout->first_child[node], kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (layout->kept[children[i]])
            children[kept++] = children[i];
        else
            for (unsigned side = 0; side < tree->sides; side++)
                tree->values[side][node].folded += tree->values[side][children[i]].total;
    }
    if (kept > 1)
        g_qsort_with_data(children, kept, sizeof *children, compare_siblings, layout);
    return kept;
}

/* Returns each node's place in `out`, counting from 1; 0 for one that is not kept. */
static uint32_t *write_depth_first(Layout *layout, CallTree *out)
{
    const SummedTree *tree = layout->tree;
    typedef struct {
        uint32_t node, parent, depth;
    } Visit;
    uint32_t *places = g_new0(uint32_t, tree->count);
    g_autoptr(GArray) pending = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Visit)), 1);
    for (uint32_t waiting = 1; waiting; out->count++) {
        Visit visit = g_array_index(pending, Visit, --waiting);
        const uint32_t *children = layout->children + layout->first_child[visit.node];
        uint32_t count = arrange_children(layout, visit.node);
        if (waiting + count > pending->len)
            g_array_set_size(pending, waiting + count);
        while (count-- > 0)
            g_array_index(pending, Visit, waiting++) =
                (Visit){children[count], out->count, visit.depth + 1};

        out->nodes[out->count] =
            (CallNode){visit.parent, visit.depth, tree->nodes[visit.node].site};
        places[visit.node] = out->count + 1;
    }
    return places;
}

/* In place, as values are most of a tree's memory. */
static void move_values(SummedTree *tree, uint32_t *places, CallTree *out)
{
    for (uint32_t id = 0; id < tree->count; id++) {
        while (places[id] && places[id] != id + 1) {
            uint32_t other = places[id] - 1;
            for (unsigned side = 0; side < tree->sides; side++) {
                NodeValue value = tree->values[side][other];
                tree->values[side][other] = tree->values[side][id];
                tree->values[side][id] = value;
            }
            places[id] = places[other];
            places[other] = other + 1;
        }
    }
    out->values = g_renew(NodeValue, g_steal_pointer(&tree->values[0]), out->count);
    if (tree->sides > 1)
        out->base = g_renew(NodeValue, g_steal_pointer(&tree->values[1]), out->count);
}

/* To index the children, to find a focus, and for what is kept. */
static size_t layout_bytes(const SummedTree *tree, const TreeOptions *options)
{
    size_t count = tree->count, kept = MIN(count, options->max_nodes ?: count);
    size_t index = 2 * sizeof(uint32_t) + sizeof(bool);
    return count * index + MAX(kept * (sizeof(CallNode) + sizeof(uint32_t)),
                               options->focus ? count * sizeof(uint64_t) : 0);
}

/* Whether it is one profile's plain tree, of which much will be left out. */
static bool is_cut_from_root(const Profile *profile, unsigned sides, const TreeOptions *options)
{
    return sides == 1 && options->shape == TREE_TOP_DOWN && !options->focus && !options->function &&
           options->max_nodes && options->max_nodes < profile->samples->len;
}

static CallTree *build(const Profile *const *profiles, unsigned sides, const TreeOptions *options)
{
    g_auto(SummedTree) summed = is_cut_from_root(profiles[0], sides, options)
                                    ? heaviest_tree_build(profiles[0], options)
                                    : summed_tree_build(profiles, sides, options);
    if (options->shape == TREE_CALLEES)
        summed_tree_keep_callees(&summed);
    else if (options->shape != TREE_TOP_DOWN)
        summed_tree_reverse(&summed, options);

    CallTree *tree = g_new0(CallTree, 1);
    tree->sites = site_tree_sites(summed.owner, &tree->site_count);
    summed_tree_reserve(&summed, layout_bytes(&summed, options) +
                                     (size_t)tree->site_count * ROW_BYTES_PER_SITE);
    g_auto(Layout) layout = {&summed, tree->sites, options->order};
    index_children(&layout);
    choose_nodes(&layout, options);

    tree->nodes = g_new(CallNode, layout.kept_count);
    g_autofree uint32_t *places = write_depth_first(&layout, tree);
    move_values(&summed, places, tree);
    tree->chosen = g_steal_pointer(&summed.chosen);
    tree->owner = g_steal_pointer(&summed.owner);
    return tree;
}

CallTree *call_tree_new(const Profile *profile, const TreeOptions *options)
{
    return build(&profile, 1, options);
}

CallTree *call_tree_compare(const Profile *base, const Profile *profile, const TreeOptions *options)
{
    return build((const Profile *const[]){profile, base}, 2, options);
}

void call_tree_free(CallTree *tree)
{
    site_tree_free(tree->owner);
    g_free(tree->nodes);
    g_free(tree->values);
    g_free(tree->base);
    g_free(tree->chosen);
    g_free(tree);
}
