#include "collector/live/live_tree.h"

#define MAX_REMEMBERED_STACKS (2 * MAX_LIVE_NODES)

LiveTree *live_tree_new(Granularity by)
{
    LiveTree *tree = g_new(LiveTree, 1);
    *tree = (LiveTree){by, stack_table_new(),
                       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return tree;
}

void live_tree_free(LiveTree *tree)
{
    stack_table_unref(tree->table);
    g_hash_table_unref(tree->frames);
    g_free(tree);
}

static Site site_of(const StackTable *table, FrameId id)
{
    const Frame *frame = &stack_table_frames(table)[id];
    const Function *function = &stack_table_functions(table)[frame->function];
    return (Site){stack_table_string(table, function->name),
                  stack_table_string(table, function->file), frame->line, frame->kind};
}

Site live_tree_site(const LiveTree *tree, FrameId frame)
{
    return frame ? site_of(tree->table, frame) : (Site){.name = "total", .file = ""};
}

static FrameId add_site(LiveTree *tree, Site site)
{
    g_autofree char *key = site_to_string(&site);
    FrameId id = GPOINTER_TO_UINT(g_hash_table_lookup(tree->frames, key));
    if (id)
        return id;
    Function function = {.name = stack_table_add_string(tree->table, site.name),
                         .file = stack_table_add_string(tree->table, site.file)};
    id = stack_table_add_frame(tree->table, (Frame){stack_table_add_function(tree->table, function),
                                                    site.line, site.kind});
    g_hash_table_insert(tree->frames, g_steal_pointer(&key), GUINT_TO_POINTER(id));
    return id;
}

LiveMap *live_map_new(StackTable *from, LiveTree *to, const ProfileFilter *filter)
{
    static const ProfileFilter NO_FILTER = {0};
    LiveMap *map = g_new(LiveMap, 1);
    *map = (LiveMap){stack_table_ref(from), to, stack_filter_new(filter ? filter : &NO_FILTER),
                     g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
    return map;
}

void live_map_free(LiveMap *map)
{
    stack_table_unref(map->from);
    g_hash_table_unref(map->stacks);
    g_hash_table_unref(map->frames);
    stack_filter_free(map->filter);
    g_free(map);
}

static FrameId map_frame(LiveMap *map, FrameId from)
{
    FrameId id = GPOINTER_TO_UINT(g_hash_table_lookup(map->frames, GUINT_TO_POINTER(from)));
    if (id)
        return id;
    g_autofree char *name = frame_name(map->from, from, map->to->by);
    Site site = site_of(map->from, from);
    site.name = name;
    site.line = map->to->by == BY_LINE ? site.line : 0;
    id = add_site(map->to, site);
    g_hash_table_insert(map->frames, GUINT_TO_POINTER(from), GUINT_TO_POINTER(id));
    return id;
}

static StackId add_stack(LiveMap *map, StackId stack)
{
    const GArray *path = stack_filter_apply(map->filter, map->from, stack);
    if (!path)
        return FILTERED_OUT;
    LiveTree *tree = map->to;
    if (stack_table_size(tree->table).stacks + path->len >= MAX_LIVE_NODES) {
        tree->overflowed = true;
        return stack_table_push(tree->table, STACK_ROOT,
                                add_site(tree, (Site){.name = OTHER_FRAME_NAME, .file = ""}));
    }
    StackId node = STACK_ROOT;
    for (unsigned i = 0; i < path->len; i++)
        node = stack_table_push(tree->table, node, map_frame(map, g_array_index(path, FrameId, i)));
    return node;
}

StackId live_map_stack(LiveMap *map, StackId stack)
{
    void *known;
    if (g_hash_table_lookup_extended(map->stacks, GUINT_TO_POINTER(stack), NULL, &known))
        return GPOINTER_TO_UINT(known);
    if (g_hash_table_size(map->stacks) >= MAX_REMEMBERED_STACKS)
        g_hash_table_remove_all(map->stacks);
    StackId node = add_stack(map, stack);
    g_hash_table_insert(map->stacks, GUINT_TO_POINTER(stack), GUINT_TO_POINTER(node));
    return node;
}

Profile *live_map_profile(LiveMap *map, const Profile *profile)
{
    Profile *mapped = profile_new(profile->type, map->to->table);
    for (unsigned i = 0; i < profile->samples->len; i++) {
        Sample sample = profile_samples(profile)[i];
        StackId node = live_map_stack(map, sample.stack);
        if (node != FILTERED_OUT)
            profile_add(mapped, node, NO_LABELS, sample.value);
    }
    return mapped;
}
