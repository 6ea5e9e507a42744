#include "lib/profile/summed_tree.h"

#include <math.h>

#include "lib/base/reserve.h"
#include "lib/profile/intern.h"

#define MAP_BYTES_PER_STACK 9
#define MAP_BYTES_PER_FRAME 48
#define FNV_PRIME UINT64_C(0x100000001b3)

void summed_tree_clear(SummedTree *tree)
{
    g_clear_pointer(&tree->owner, site_tree_free);
    g_free(tree->nodes);
    g_free(tree->chosen);
    for (unsigned side = 0; side < tree->sides; side++)
        g_free(tree->values[side]);
}

bool summed_tree_reserve(SummedTree *tree, size_t bytes)
{
    bool granted = memory_reserve(bytes, NULL);
    tree->count = granted ? tree->count : 1;
    return granted;
}

/* To tell namesakes apart, and to map stacks to nodes. */
static bool reserve_maps(const Profile *const *profiles, unsigned sides)
{
    size_t bytes = 0;
    for (unsigned side = 0; side < sides; side++) {
        TableSize size = stack_table_size(profiles[side]->table);
        bytes +=
            (size_t)size.stacks * MAP_BYTES_PER_STACK + (size_t)size.frames * MAP_BYTES_PER_FRAME;
    }
    return memory_reserve(bytes, NULL);
}

static SummedTree merge_profiles(const Profile *const *profiles, unsigned sides,
                                 const TreeOptions *options)
{
    bool room = reserve_maps(profiles, sides);
    SummedTree tree = {.owner =
                           site_tree_new(options->by, namesakes_new(profiles, room ? sides : 0, 1)),
                       .sides = sides};
    SiteMap *maps[MAX_SIDES];
    uint32_t *leaves[MAX_SIDES];
    for (unsigned side = 0; side < sides; side++) {
        SiteMap *map = maps[side] = site_map_new(profiles[side]->table, tree.owner);
        const Sample *samples = profile_samples(profiles[side]);
        leaves[side] = g_new(uint32_t, profiles[side]->samples->len);
        for (unsigned i = 0; i < profiles[side]->samples->len && memory_check(i, NULL); i++)
            leaves[side][i] = samples[i].value ? site_map_stack(map, samples[i].stack) : 0;
    }

    uint32_t site_count;
    site_tree_sites(tree.owner, &site_count);
    tree.chosen = options->function ? g_new0(bool, site_count) : NULL;
    for (unsigned side = 0; side < sides; side++) {
        if (tree.chosen)
            site_map_choose(maps[side], options->function, tree.chosen);
        site_map_free(maps[side]);
    }

    tree.nodes = site_tree_steal_nodes(tree.owner, &tree.count);
    room = summed_tree_reserve(&tree, sizeof(NodeValue) * tree.count * sides);
    for (unsigned side = 0; side < sides; side++) {
        const Sample *samples = profile_samples(profiles[side]);
        tree.values[side] = g_new0(NodeValue, tree.count);
        for (unsigned i = 0; room && i < profiles[side]->samples->len; i++)
            tree.values[side][leaves[side][i]].self += samples[i].value;
        g_free(leaves[side]);
    }
    return tree;
}

static void add_totals(SummedTree *tree)
{
    for (unsigned side = 0; side < tree->sides; side++) {
        NodeValue *values = tree->values[side];
        for (uint32_t id = tree->count - 1; id > 0; id--) {
            values[id].total += values[id].self;
            values[tree->nodes[id].parent].total += values[id].total;
        }
        values[0].total += values[0].self;
    }
}

SummedTree summed_tree_build(const Profile *const *profiles, unsigned sides,
                             const TreeOptions *options)
{
    SummedTree tree = merge_profiles(profiles, sides, options);
    add_totals(&tree);
    return tree;
}

void summed_tree_keep_callees(SummedTree *tree)
{
    InternArray shaped = INTERN_TREE_OF(SiteNode);
    intern_append(&shaped, &(SiteNode){0});
    g_autofree uint32_t *places = g_new0(uint32_t, tree->count); /* 0 where a node is left out */
    for (uint32_t id = 1; id < tree->count && memory_check(id, NULL); id++) {
        SiteNode node = tree->nodes[id];
        if (places[node.parent] || (tree->chosen && tree->chosen[node.site]))
            places[id] = intern_add(&shaped, &(SiteNode){places[node.parent], node.site});
    }

    if (!summed_tree_reserve(tree, sizeof(NodeValue) * shaped.count * tree->sides))
        shaped.count = 1;
    for (unsigned side = 0; side < tree->sides; side++) {
        NodeValue *values = g_new0(NodeValue, shaped.count);
        for (uint32_t id = 0; id < tree->count; id++)
            if (places[id])
                values[places[id]].self += tree->values[side][id].self;
        g_free(tree->values[side]);
        tree->values[side] = values;
    }
    g_free(tree->nodes);
    tree->nodes = g_steal_pointer(&shaped.entries);
    tree->count = shaped.count;
    intern_clear(&shaped);
    add_totals(tree);
}

static double weight(const SummedTree *tree, uint32_t node)
{
    double most = 0;
    for (unsigned side = 0; side < tree->sides; side++) {
        double whole = fabs((double)tree->values[side][0].total);
        most = MAX(most, fabs((double)tree->values[side][node].total) / MAX(whole, 1));
    }
    return most;
}

int summed_tree_compare_weights(const SummedTree *tree, uint32_t a, uint32_t b)
{
    double left = weight(tree, a), right = weight(tree, b);
    return (left < right) - (left > right);
}

typedef struct {
    double weight;
    uint32_t node;
} Queued;

static bool comes_before(const SummedTree *tree, Queued a, Queued b)
{
    if (a.weight != b.weight)
        return a.weight > b.weight;
    const SiteNode *nodes = tree->nodes;
    const Site *sites = site_tree_sites(tree->owner, NULL);
    int order = 0;
    for (uint32_t left = a.node, right = b.node; !order && left != right;
         left = nodes[left].parent, right = nodes[right].parent)
        if (nodes[left].site != nodes[right].site)
            order = !left    ? -1
                    : !right ? 1
                             : site_compare(&sites[nodes[left].site], &sites[nodes[right].site]);
    return order < 0;
}

GArray *summed_tree_queue_new(const SummedTree *tree, uint32_t first)
{
    GArray *queue = g_array_new(FALSE, FALSE, sizeof(Queued));
    summed_tree_queue_add(tree, queue, first);
    return queue;
}

/* The queue is a binary heap. */
static void rise(const SummedTree *tree, Queued *heap, unsigned hole, Queued item)
{
    for (; hole && comes_before(tree, item, heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = item;
}

void summed_tree_queue_add(const SummedTree *tree, GArray *queue, uint32_t node)
{
    g_array_set_size(queue, queue->len + 1);
    rise(tree, (Queued *)queue->data, queue->len - 1, (Queued){weight(tree, node), node});
}

bool summed_tree_queue_pop(const SummedTree *tree, GArray *queue, uint32_t *node)
{
    if (!queue->len)
        return false;
    Queued *heap = (Queued *)queue->data;
    *node = heap[0].node;
    unsigned count = queue->len - 1, hole = 0;
    for (unsigned child; (child = 2 * hole + 1) < count; hole = child) {
        child += child + 1 < count && comes_before(tree, heap[child + 1], heap[child]);
        heap[hole] = heap[child];
    }
    rise(tree, heap, hole, heap[count]);
    g_array_set_size(queue, count);
    return true;
}

uint64_t path_key_extend(uint64_t key, const Site *site)
{
    g_autofree char *with_line = site->line ? site_to_string(site) : NULL;
    for (const char *text = with_line ? with_line : site_function(site); *text; text++)
        key = (key ^ (unsigned char)*text) * FNV_PRIME;
    return (key ^ '\n') * FNV_PRIME;
}

uint64_t path_key_extend_by_name(uint64_t key, const Site *site)
{
    return path_key_extend(key, &(Site){site->name, site->file, site->line});
}
