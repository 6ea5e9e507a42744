/* Picks the nodes to show from a SummedTree, and lays them out depth first. */
#include "lib/profile/call_tree.h"

#include <math.h>

#include "lib/profile/summed_tree.h"

#define FNV_OFFSET UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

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

/* The larger of the node's shares of each side. */
static double weight(const SummedTree *tree, uint32_t node)
{
    double most = 0;
    for (unsigned side = 0; side < tree->sides; side++) {
        double whole = fabs((double)tree->values[side][0].total);
        most = MAX(most, fabs((double)tree->values[side][node].total) / MAX(whole, 1));
    }
    return most;
}

static int compare_weights(const SummedTree *tree, uint32_t a, uint32_t b)
{
    double left = weight(tree, a), right = weight(tree, b);
    return (left < right) - (left > right);
}

static int compare_siblings(const void *a, const void *b, void *data)
{
    const Layout *layout = data;
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    int order = layout->order == ORDER_BY_TOTAL ? compare_weights(layout->tree, left, right) : 0;
    return order ? order : site_compare(site_of(layout, left), site_of(layout, right));
}

/* Heaviest first. Ties go by path, so what is kept does not depend on the order of the samples. */
static int compare_candidates(const void *a, const void *b, void *data)
{
    const Layout *layout = data;
    const SiteNode *nodes = layout->tree->nodes;
    uint32_t left = GPOINTER_TO_UINT(a), right = GPOINTER_TO_UINT(b);
    int order = compare_weights(layout->tree, left, right);
    for (; !order && left != right; left = nodes[left].parent, right = nodes[right].parent)
        if (nodes[left].site != nodes[right].site)
            order = !left    ? -1
                    : !right ? 1
                             : site_compare(site_of(layout, left), site_of(layout, right));
    return order;
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * FNV_PRIME;
    return hash;
}

static uint32_t find_focus(const Layout *layout, uint64_t focus)
{
    if (!focus)
        return 0;
    g_autofree uint64_t *keys = g_new(uint64_t, layout->tree->count);
    keys[0] = FNV_OFFSET;
    for (uint32_t id = 1; id < layout->tree->count; id++) {
        g_autofree char *text = site_to_string(site_of(layout, id));
        keys[id] = hash_text(hash_text(keys[layout->tree->nodes[id].parent], text), "\n");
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
    g_autoptr(GTree) candidates = g_tree_new_with_data(compare_candidates, layout);
    g_tree_insert(candidates, GUINT_TO_POINTER(top), NULL);
    for (GTreeNode *first; budget && (first = g_tree_node_first(candidates)); budget--) {
        uint32_t node = GPOINTER_TO_UINT(g_tree_node_key(first));
        g_tree_remove(candidates, GUINT_TO_POINTER(node));
        keep(layout, node);
        for (uint32_t i = layout->first_child[node]; i < layout->first_child[node + 1]; i++)
            g_tree_insert(candidates, GUINT_TO_POINTER(layout->children[i]), NULL);
    }
}

static void choose_nodes(Layout *layout, const TreeOptions *options)
{
    const SummedTree *tree = layout->tree;
    layout->kept = g_new0(bool, tree->count);
    uint32_t top = find_focus(layout, options->focus);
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

static void write_depth_first(Layout *layout, CallTree *out)
{
    const SummedTree *tree = layout->tree;
    typedef struct {
        uint32_t node, parent, depth;
    } Visit;
    g_autofree Visit *pending = g_new0(Visit, layout->kept_count);
    for (uint32_t waiting = 1; waiting; out->count++) {
        Visit visit = pending[--waiting];
        const uint32_t *children = layout->children + layout->first_child[visit.node];
        for (uint32_t i = arrange_children(layout, visit.node); i-- > 0;)
            pending[waiting++] = (Visit){children[i], out->count, visit.depth + 1};

        out->nodes[out->count] =
            (CallNode){visit.parent, visit.depth, tree->nodes[visit.node].site};
        out->values[out->count] = tree->values[0][visit.node];
        if (out->base)
            out->base[out->count] = tree->values[1][visit.node];
    }
}

static CallTree *build(const Profile *const *profiles, unsigned sides, const TreeOptions *options)
{
    g_auto(SummedTree) summed = summed_tree_build(profiles, sides, options);
    CallTree *tree = g_new0(CallTree, 1);
    tree->owner = g_steal_pointer(&summed.owner);
    tree->sites = site_tree_sites(tree->owner, &tree->site_count);

    g_auto(Layout) layout = {&summed, tree->sites, options->order};
    index_children(&layout);
    choose_nodes(&layout, options);

    tree->nodes = g_new(CallNode, layout.kept_count);
    tree->values = g_new(NodeValue, layout.kept_count);
    tree->base = sides > 1 ? g_new(NodeValue, layout.kept_count) : NULL;
    write_depth_first(&layout, tree);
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
    g_free(tree);
}
