#include "lib/profile/top.h"

#include <stdlib.h>

static int descending(int64_t a, int64_t b)
{
    return (a < b) - (a > b);
}

static int by_self(const void *a, const void *b)
{
    const TopRow *left = a, *right = b;
    int order = descending(left->self, right->self);
    if (!order)
        order = descending(left->total, right->total);
    return order ? order : site_compare(left->site, right->site);
}

static int by_total(const void *a, const void *b)
{
    int order = descending(((const TopRow *)a)->total, ((const TopRow *)b)->total);
    return order ? order : by_self(a, b);
}

static void add_node(TopRow *row, const CallTree *tree, uint32_t id, bool outermost)
{
    row->self += tree->values[id].self;
    row->total += outermost ? tree->values[id].total : 0;
    if (tree->base) {
        row->base_self += tree->base[id].self;
        row->base_total += outermost ? tree->base[id].total : 0;
    }
}

static Top *top_from_tree(CallTree *tree)
{
    /* Site 0 is the root, which is not a function. */
    Top *top = g_new(Top, 1);
    *top =
        (Top){g_new0(TopRow, tree->site_count), tree->site_count - 1, tree->values[0].total, tree};
    for (uint32_t i = 0; i < top->count; i++)
        top->rows[i].site = &tree->sites[i + 1];

    g_autofree uint32_t *on_path = g_new0(uint32_t, tree->site_count);
    for (uint32_t id = 1; id < tree->count; id++) {
        const CallNode *node = &tree->nodes[id];
        for (uint32_t left = id - 1; left != node->parent; left = tree->nodes[left].parent)
            on_path[tree->nodes[left].site]--;
        add_node(&top->rows[node->site - 1], tree, id, on_path[node->site]++ == 0);
    }
    qsort(top->rows, top->count, sizeof *top->rows, by_self);
    /* Only the sites are needed from here on. */
    tree->count = 0;
    g_clear_pointer(&tree->nodes, g_free);
    g_clear_pointer(&tree->values, g_free);
    g_clear_pointer(&tree->base, g_free);
    return top;
}

Top *top_of_function(const Profile *profile, Granularity by, const char *function)
{
    CallTree *tree = call_tree_new(profile, &(TreeOptions){.by = by, .function = function});
    Top *top = g_new(Top, 1);
    *top = (Top){g_new0(TopRow, tree->site_count), 0, tree->values[0].total, tree};
    /* Site 0, the root's, takes what is outside the function. */
    g_autofree uint32_t *innermost = g_new0(uint32_t, tree->count);
    for (uint32_t id = 1; id < tree->count; id++) {
        const CallNode *node = &tree->nodes[id];
        innermost[id] = tree->chosen[node->site] ? node->site : innermost[node->parent];
        top->rows[innermost[id]].total += tree->values[id].self;
        top->rows[node->site].self += tree->values[id].self;
    }
    for (uint32_t site = 1; site < tree->site_count; site++)
        if (tree->chosen[site] && (top->rows[site].total || top->rows[site].self))
            top->rows[top->count++] =
                (TopRow){&tree->sites[site], top->rows[site].self, top->rows[site].total};
    qsort(top->rows, top->count, sizeof *top->rows, by_self);
    return top;
}

Top *top_new(const Profile *profile, Granularity by)
{
    return top_from_tree(call_tree_new(profile, &(TreeOptions){.by = by}));
}

Top *top_compare(const Profile *base, const Profile *profile, Granularity by)
{
    return top_from_tree(call_tree_compare(base, profile, &(TreeOptions){.by = by}));
}

void top_free(Top *top)
{
    call_tree_free(top->owner);
    g_free(top->rows);
    g_free(top);
}

void top_sort_by_total(Top *top)
{
    qsort(top->rows, top->count, sizeof *top->rows, by_total);
}
