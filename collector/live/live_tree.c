#include "collector/live/live_tree.h"

#include "lib/profile/sightings.h"

#define MAX_REMEMBERED_STACKS (2 * MAX_LIVE_NODES)

/* About how much memory publishing takes. */
#define PUBLISHED_NODE_BYTES 24
#define PUBLISHED_SITE_BYTES 160

static void start_publishing(LiveTree *tree, Namesakes *namesakes)
{
    tree->namesakes = namesakes;
    tree->published = site_tree_new(tree->by, namesakes);
    tree->nodes = site_map_new(tree->table, tree->published);
    tree->covered = EMPTY_TABLE_SIZE;
}

static void stop_publishing(LiveTree *tree)
{
    site_map_free(tree->nodes);
    site_tree_free(tree->published);
}

LiveTree *live_tree_new(Granularity by)
{
    LiveTree *tree = g_new(LiveTree, 1);
    *tree = (LiveTree){by, stack_table_new(), .size = {1, 1}, .before = {1, 1}};
    start_publishing(tree, namesakes_of_table(tree->table));
    return tree;
}

void live_tree_free(LiveTree *tree)
{
    stop_publishing(tree);
    stack_table_unref(tree->table);
    g_free(tree);
}

static bool changes_labels(const LiveTree *tree, Namesakes *namesakes)
{
    for (FrameId id = 1; id < tree->covered.frames; id++)
        if (g_strcmp0(namesakes_label(tree->namesakes, tree->table, id),
                      namesakes_label(namesakes, tree->table, id)) != 0)
            return true;
    return false;
}

/* This reads the whole table. Returns whether the nodes had to be numbered anew. */
static bool renew_namesakes(LiveTree *tree)
{
    Namesakes *namesakes = namesakes_of_table(tree->table);
    if (!changes_labels(tree, namesakes)) {
        site_tree_set_namesakes(tree->published, tree->namesakes = namesakes);
        return false;
    }
    stop_publishing(tree);
    start_publishing(tree, namesakes);
    return true;
}

bool live_tree_publish(LiveTree *tree)
{
    TableSize size = stack_table_size(tree->table);
    tree->before = tree->size;
    if (size.stacks == tree->covered.stacks)
        return false;

    bool may_differ =
        size.frames > tree->covered.frames || namesakes_went_by_calls(tree->namesakes);
    bool renumbered = may_differ && renew_namesakes(tree);
    for (StackId id = tree->covered.stacks; id < size.stacks; id++)
        site_map_stack(tree->nodes, id);
    tree->covered = size;
    site_tree_sites(tree->published, &tree->size.sites);
    site_tree_nodes(tree->published, &tree->size.nodes);
    return renumbered;
}

size_t live_tree_bytes(const LiveTree *tree)
{
    return stack_table_bytes(tree->table) + (size_t)tree->size.nodes * PUBLISHED_NODE_BYTES +
           (size_t)tree->size.sites * PUBLISHED_SITE_BYTES;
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

static StringId copy_string(const LiveMap *map, StringId id)
{
    return stack_table_add_string(map->to->table, stack_table_string(map->from, id));
}

static FrameId copy_frame(const LiveMap *map, FrameId id)
{
    const Frame *frame = &stack_table_frames(map->from)[id];
    const Function *from = &stack_table_functions(map->from)[frame->function];
    StackTable *table = map->to->table;
    g_autofree char *name = frame_name(map->from, id, map->to->by);
    Function function = {stack_table_add_string(table, name), copy_string(map, from->system_name),
                         copy_string(map, from->file), from->start_line};
    /* By function, one line stands for all that are astray. */
    uint32_t astray = line_is_astray(frame->line, from->start_line) ? UINT32_MAX : 0;
    Frame copy = {
        .function = stack_table_add_function(table, function),
        .line = map->to->by == BY_LINE ? frame->line : astray,
        .kind = frame->kind,
        .binary = copy_string(map, frame->binary),
        .build_id = from->file ? copy_string(map, frame->build_id) : 0,
    };
    return stack_table_add_frame(table, copy);
}

static FrameId map_frame(LiveMap *map, FrameId from)
{
    FrameId id = GPOINTER_TO_UINT(g_hash_table_lookup(map->frames, GUINT_TO_POINTER(from)));
    if (!id) {
        id = copy_frame(map, from);
        g_hash_table_insert(map->frames, GUINT_TO_POINTER(from), GUINT_TO_POINTER(id));
    }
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
        return stack_table_push(
            tree->table, STACK_ROOT,
            stack_table_add_named_frame(tree->table, OTHER_FRAME_NAME, FRAME_NATIVE));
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
