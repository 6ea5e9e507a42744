/* Totals are added up on the profile's own stacks, which needs no lookup. A node is a list of
 * stacks, and their callees are grouped by site only once it has come out of the queue. */
#include "lib/profile/heaviest_tree.h"

#include "lib/base/reserve.h"

/* To tell namesakes apart, and to find sites. */
#define BYTES_PER_FRAME 48

/* One for each stack. 0 ends a list. */
typedef struct {
    int64_t total;
    StackId first_callee;
    StackId next; /* of its caller's callees, and later of its node's stacks */
} Call;

typedef struct {
    SummedTree tree;
    size_t capacity;
    StackId *firsts; /* by node */
    const StackNode *stacks;
    Call *calls;
    uint32_t *sites;  /* by frame */
    uint32_t *latest; /* by site, its newest node while its parent's children are made */

    /* Nodes that were queued, by the bits in the size of their totals. */
    uint32_t by_bits[65];
    unsigned least_bits;
    uint32_t heavy; /* those with more than `least_bits` */
} Growth;

/* Leaves out the stacks that lead to no value. Until a stack is linked, `next` marks it as used. */
static void link_calls(Growth *growth, const Profile *profile)
{
    Call *calls = growth->calls;
    const Sample *samples = profile_samples(profile);
    for (unsigned i = 0; i < profile->samples->len; i++) {
        calls[samples[i].stack].total += samples[i].value;
        calls[samples[i].stack].next |= samples[i].value != 0;
    }
    for (StackId id = stack_table_size(profile->table).stacks - 1; id > STACK_ROOT; id--) {
        if (!calls[id].next && !calls[id].first_callee)
            continue;
        Call *caller = &calls[growth->stacks[id].caller];
        caller->total += calls[id].total;
        calls[id].next = caller->first_callee;
        caller->first_callee = id;
        growth->sites[growth->stacks[id].frame] = 1;
    }
}

/* Of every used frame, as those that are cut off also describe their sites. */
static void find_sites(Growth *growth, const Profile *profile)
{
    g_autoptr(SiteMap) map = site_map_new(profile->table, growth->tree.owner);
    uint32_t frames = stack_table_size(profile->table).frames, site_count;
    for (FrameId id = 0; id < frames && memory_check(id, NULL); id++)
        if (growth->sites[id])
            growth->sites[id] = site_map_frame(map, id);
    site_tree_sites(growth->tree.owner, &site_count);
    growth->latest = g_new0(uint32_t, site_count);
}

static uint32_t add_node(Growth *growth, uint32_t parent, uint32_t site)
{
    SummedTree *tree = &growth->tree;
    if (tree->count == growth->capacity) {
        growth->capacity += growth->capacity / 2 + 64;
        tree->nodes = g_renew(SiteNode, tree->nodes, growth->capacity);
        tree->values[0] = g_renew(NodeValue, tree->values[0], growth->capacity);
        growth->firsts = g_renew(StackId, growth->firsts, growth->capacity);
    }
    tree->nodes[tree->count] = (SiteNode){parent, site};
    tree->values[0][tree->count] = (NodeValue){0};
    growth->firsts[tree->count] = 0;
    return tree->count++;
}

static void add_callees(Growth *growth, uint32_t node, StackId stack)
{
    Call *calls = growth->calls;
    int64_t self = calls[stack].total;
    for (StackId id = calls[stack].first_callee, next; id; id = next) {
        uint32_t site = growth->sites[growth->stacks[id].frame], *child = &growth->latest[site];
        if (!*child)
            *child = add_node(growth, node, site);
        next = calls[id].next;
        calls[id].next = growth->firsts[*child];
        growth->firsts[*child] = id;
        growth->tree.values[0][*child].total += calls[id].total;
        self -= calls[id].total;
    }
    growth->tree.values[0][node].self += self;
}

/* Counts a node as queued, unless `max_nodes` earlier ones would all come out before it. Those are
 * at least twice as heavy, so no rounding makes it a tie. */
static bool admit(Growth *growth, int64_t total, uint32_t max_nodes)
{
    unsigned bits = g_bit_storage(total < 0 ? -(uint64_t)total : (uint64_t)total);
    if (bits + 1 < growth->least_bits)
        return false;
    growth->by_bits[bits]++;
    growth->heavy += bits > growth->least_bits;
    while (growth->heavy >= max_nodes)
        growth->heavy -= growth->by_bits[++growth->least_bits];
    return true;
}

/* Queues the nodes from `first` on, and folds those that are too light into their parent. */
static void queue_children(Growth *growth, GArray *queue, uint32_t first, uint32_t max_nodes)
{
    SummedTree *tree = &growth->tree;
    NodeValue *values = tree->values[0];
    uint32_t end = tree->count;
    tree->count = first;
    for (uint32_t id = first; id < end; id++) {
        SiteNode node = tree->nodes[id];
        growth->latest[node.site] = 0;
        if (!admit(growth, values[id].total, max_nodes)) {
            values[node.parent].folded += values[id].total;
            continue;
        }
        uint32_t place = tree->count++;
        tree->nodes[place] = node;
        values[place] = values[id];
        growth->firsts[place] = growth->firsts[id];
        summed_tree_queue_add(tree, queue, place);
    }
}

static void grow(Growth *growth, uint32_t max_nodes)
{
    SummedTree *tree = &growth->tree;
    tree->values[0][0].total = growth->calls[STACK_ROOT].total;
    g_autoptr(GArray) queue = summed_tree_queue_new(tree, 0);
    for (uint32_t node, taken = 0;
         taken < max_nodes && memory_reserve(0, NULL) && summed_tree_queue_pop(tree, queue, &node);
         taken++) {
        uint32_t first_child = tree->count;
        if (!node)
            add_callees(growth, node, STACK_ROOT);
        for (StackId id = growth->firsts[node]; id; id = growth->calls[id].next)
            add_callees(growth, node, id);
        queue_children(growth, queue, first_child, max_nodes);
    }
}

SummedTree heaviest_tree_build(const Profile *profile, const TreeOptions *options)
{
    TableSize size = stack_table_size(profile->table);
    bool room =
        memory_reserve(size.stacks * sizeof(Call) + (size_t)size.frames * BYTES_PER_FRAME, NULL);
    Growth growth = {
        {.owner = site_tree_new(options->by, namesakes_new(&profile, room, 1)), .sides = 1},
        .stacks = stack_table_stacks(profile->table)};
    add_node(&growth, 0, 0);
    if (room) {
        growth.calls = g_new0(Call, size.stacks);
        growth.sites = g_new0(uint32_t, size.frames);
        link_calls(&growth, profile);
        find_sites(&growth, profile);
        grow(&growth, options->max_nodes);
    }
    summed_tree_reserve(&growth.tree, 0);
    g_free(growth.firsts);
    g_free(growth.calls);
    g_free(growth.sites);
    g_free(growth.latest);
    return growth.tree;
}
