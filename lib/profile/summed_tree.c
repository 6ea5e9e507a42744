#include "lib/profile/summed_tree.h"

#include "lib/profile/intern.h"

void summed_tree_clear(SummedTree *tree)
{
    g_clear_pointer(&tree->owner, site_tree_free);
    g_free(tree->nodes);
    for (unsigned side = 0; side < tree->sides; side++)
        g_free(tree->values[side]);
}

static SummedTree merge_profiles(const Profile *const *profiles, unsigned sides, Granularity by)
{
    SummedTree tree = {.owner = site_tree_new(by), .sides = sides};
    uint32_t *leaves[MAX_SIDES];
    for (unsigned side = 0; side < sides; side++) {
        g_autoptr(SiteMap) map = site_map_new(profiles[side]->table, tree.owner);
        const Sample *samples = profile_samples(profiles[side]);
        leaves[side] = g_new(uint32_t, profiles[side]->samples->len);
        for (unsigned i = 0; i < profiles[side]->samples->len; i++)
            leaves[side][i] = samples[i].value ? site_map_stack(map, samples[i].stack) : 0;
    }

    const SiteNode *nodes = site_tree_nodes(tree.owner, &tree.count);
    tree.nodes = g_memdup2(nodes, tree.count * sizeof *nodes);
    for (unsigned side = 0; side < sides; side++) {
        const Sample *samples = profile_samples(profiles[side]);
        tree.values[side] = g_new0(NodeValue, tree.count);
        for (unsigned i = 0; i < profiles[side]->samples->len; i++)
            tree.values[side][leaves[side][i]].self += samples[i].value;
        g_free(leaves[side]);
    }
    return tree;
}

static bool has_self(const SummedTree *tree, uint32_t node)
{
    return tree->values[0][node].self || tree->values[tree->sides - 1][node].self;
}

/* The node for the path from `node` up to the root, read as calls. */
static uint32_t add_reversed(InternArray *shaped, const SiteNode *nodes, uint32_t node)
{
    uint32_t result = 0;
    for (; node; node = nodes[node].parent)
        result = intern_add(shaped, &(SiteNode){result, nodes[node].site});
    return result;
}

/* Where each node's self value goes in the new shape, or 0 where it is left out. */
static uint32_t *place_nodes(const SummedTree *tree, const TreeOptions *options,
                             InternArray *shaped)
{
    const Site *sites = site_tree_sites(tree->owner, NULL);
    uint32_t *places = g_new0(uint32_t, tree->count);
    for (uint32_t id = 1; id < tree->count; id++) {
        SiteNode node = tree->nodes[id];
        uint32_t above = places[node.parent];
        if (options->shape == TREE_INVERTED)
            places[id] = has_self(tree, id) ? add_reversed(shaped, tree->nodes, id) : 0;
        else if (!above && g_strcmp0(sites[node.site].name, options->function) != 0)
            continue;
        else if (options->shape == TREE_CALLEES)
            places[id] = intern_add(shaped, &(SiteNode){above, node.site});
        else
            places[id] = above ? above : add_reversed(shaped, tree->nodes, id);
    }
    return places;
}

static void reshape(SummedTree *tree, const TreeOptions *options)
{
    InternArray shaped = INTERN_TREE_OF(SiteNode);
    intern_append(&shaped, &(SiteNode){0});
    g_autofree uint32_t *places = place_nodes(tree, options, &shaped);

    for (unsigned side = 0; side < tree->sides; side++) {
        NodeValue *values = g_new0(NodeValue, shaped.count);
        for (uint32_t id = 0; id < tree->count; id++)
            if (places[id] || options->shape == TREE_INVERTED)
                values[places[id]].self += tree->values[side][id].self;
        g_free(tree->values[side]);
        tree->values[side] = values;
    }
    g_free(tree->nodes);
    tree->nodes = g_steal_pointer(&shaped.entries);
    tree->count = shaped.count;
    intern_clear(&shaped);
}

SummedTree summed_tree_build(const Profile *const *profiles, unsigned sides,
                             const TreeOptions *options)
{
    SummedTree tree = merge_profiles(profiles, sides, options->by);
    if (options->shape != TREE_TOP_DOWN)
        reshape(&tree, options);

    for (unsigned side = 0; side < sides; side++) {
        NodeValue *values = tree.values[side];
        for (uint32_t id = tree.count - 1; id > 0; id--) {
            values[id].total += values[id].self;
            values[tree.nodes[id].parent].total += values[id].total;
        }
        values[0].total += values[0].self;
    }
    return tree;
}
