#include "lib/profile/site_tree.h"

#include <inttypes.h>

#include "lib/profile/id_cache.h"
#include "lib/profile/intern.h"
#include "lib/profile/source_path.h"

/* What tells sites apart. */
typedef struct {
    StringId function;  /* its label or name, so that a label read from folded stacks matches */
    StringId file_name; /* by line; the folder is the function's, or differs by build */
    uint32_t line;
} SiteKey;

struct SiteTree {
    Granularity by;
    StackTable *strings;
    InternArray keys, nodes;
    GArray *sites;
    Namesakes *namesakes;
};

struct SiteMap {
    StackTable *from;
    SiteTree *to;
    IdCache frames, stacks;
    IdCache functions; /* by function, the last frame of each that was looked up */
    PendingIds pending;
};

SiteTree *site_tree_new(Granularity by, Namesakes *namesakes)
{
    SiteTree *tree = g_new(SiteTree, 1);
    *tree = (SiteTree){by,
                       stack_table_new(),
                       INTERN_ARRAY_OF(SiteKey),
                       INTERN_TREE_OF(SiteNode),
                       g_array_new(FALSE, FALSE, sizeof(Site)),
                       namesakes};
    /* No frame has an empty name, so none shares the root's key. */
    intern_append(&tree->keys, &(SiteKey){0});
    g_array_append_vals(tree->sites, &(Site){.name = "total", .file = ""}, 1);
    intern_append(&tree->nodes, &(SiteNode){0});
    return tree;
}

void site_tree_free(SiteTree *tree)
{
    stack_table_unref(tree->strings);
    intern_clear(&tree->keys);
    intern_clear(&tree->nodes);
    g_array_unref(tree->sites);
    namesakes_free(tree->namesakes);
    g_free(tree);
}

void site_tree_set_namesakes(SiteTree *tree, Namesakes *namesakes)
{
    namesakes_free(tree->namesakes);
    tree->namesakes = namesakes;
}

const Site *site_tree_sites(const SiteTree *tree, uint32_t *count)
{
    if (count)
        *count = tree->sites->len;
    return (const Site *)tree->sites->data;
}

const SiteNode *site_tree_nodes(const SiteTree *tree, uint32_t *count)
{
    if (count)
        *count = tree->nodes.count;
    return tree->nodes.entries;
}

SiteNode *site_tree_steal_nodes(SiteTree *tree, uint32_t *count)
{
    *count = tree->nodes.count;
    SiteNode *nodes = g_steal_pointer(&tree->nodes.entries);
    intern_clear(&tree->nodes);
    tree->nodes = INTERN_TREE_OF(SiteNode);
    return nodes;
}

uint32_t site_tree_push(SiteTree *tree, uint32_t parent, uint32_t site)
{
    return intern_add(&tree->nodes, &(SiteNode){parent, site});
}

char *frame_name(const StackTable *table, FrameId id, Granularity by)
{
    const Frame *frame = &stack_table_frames(table)[id];
    const char *name =
        stack_table_string(table, stack_table_functions(table)[frame->function].name);
    if (*name)
        return g_strdup(name);

    const char *path = stack_table_string(table, frame->binary);
    g_autofree char *binary = *path ? g_path_get_basename(path) : g_strdup("unknown");
    if (by == BY_LINE && frame->offset)
        return g_strdup_printf("%s+0x%" PRIx64, binary, frame->offset);
    return *binary == '[' ? g_steal_pointer(&binary) : g_strdup_printf("[%s]", binary);
}

bool frame_is_of(const char *function, Namesakes *namesakes, const StackTable *table, FrameId frame)
{
    if (namesakes ? namesakes_select(namesakes, function, table, frame)
                  : label_fits_frame(function, table, frame))
        return true;
    StringId name = stack_table_functions(table)[stack_table_frames(table)[frame].function].name;
    if (name)
        return g_str_equal(stack_table_string(table, name), function);
    g_autofree char *binary = frame_name(table, frame, BY_FUNCTION);
    g_autofree char *address = frame_name(table, frame, BY_LINE);
    return g_str_equal(binary, function) || g_str_equal(address, function);
}

const char *site_function(const Site *site)
{
    return site->label ? site->label : site->name;
}

char *site_to_string(const Site *site)
{
    if (!site->line)
        return g_strdup(site_function(site));
    return g_strdup_printf("%s %s:%" PRIu32, site->name, site->file, site->line);
}

/* Frames of one site can differ in kind and file. Picking by rule, not by arrival, keeps a view
 * the same whatever the order of the samples. */
static void describe_site(Site *site, FrameKind kind, const char *file)
{
    if (kind != FRAME_INLINED && (site->kind == FRAME_INLINED || kind < site->kind))
        site->kind = kind;
    if (!*file || file == site->file)
        return;
    int order = *site->file ? (int)source_path_role(file) - (int)source_path_role(site->file) : -1;
    if (order < 0 || (order == 0 && strcmp(file, site->file) < 0))
        site->file = file;
}

static uint32_t add_site(SiteTree *tree, const StackTable *table, FrameId id)
{
    const Frame *frame = &stack_table_frames(table)[id];
    const Function *function = &stack_table_functions(table)[frame->function];
    g_autofree char *name = frame_name(table, id, tree->by);
    StringId file =
        stack_table_add_string(tree->strings, stack_table_string(table, function->file));

    const char *path = stack_table_string(tree->strings, file);
    const char *label = namesakes_label(tree->namesakes, table, id);

    SiteKey key = {stack_table_add_string(tree->strings, label ? label : name)};
    if (tree->by == BY_LINE && frame->line)
        key = (SiteKey){key.function, stack_table_add_string(tree->strings, source_path_base(path)),
                        frame->line};
    const char *shown = stack_table_string(tree->strings, key.function);
    uint32_t site = intern_add(&tree->keys, &key);
    if (site == tree->sites->len)
        g_array_append_vals(tree->sites, &(Site){shown, "", key.line, frame->kind}, 1);
    Site *described = &g_array_index(tree->sites, Site, site);
    if (label) {
        described->name =
            stack_table_string(tree->strings, stack_table_add_string(tree->strings, name));
        described->label = shown;
    }
    describe_site(described, frame->kind, path);
    return site;
}

SiteMap *site_map_new(StackTable *from, SiteTree *to)
{
    SiteMap *map = g_new(SiteMap, 1);
    *map = (SiteMap){stack_table_ref(from), to};
    return map;
}

void site_map_free(SiteMap *map)
{
    stack_table_unref(map->from);
    id_cache_clear(&map->functions);
    id_cache_clear(&map->frames);
    id_cache_clear(&map->stacks);
    g_free(map->pending.ids);
    g_free(map);
}

/* By function, all the lines of a named one in one binary are one site, which is looked up once. */
static uint32_t site_of_frame(SiteMap *map, FrameId id)
{
    const Frame *frame = &stack_table_frames(map->from)[id];
    const Function *function = &stack_table_functions(map->from)[frame->function];
    if (map->to->by == BY_LINE || !*stack_table_string(map->from, function->name))
        return add_site(map->to, map->from, id);

    FrameId *last =
        id_cache_at(&map->functions, frame->function, stack_table_size(map->from).functions);
    const Frame *other = &stack_table_frames(map->from)[*last];
    if (*last && other->kind == frame->kind && other->binary == frame->binary &&
        other->build_id == frame->build_id)
        return map->frames.results[*last];
    *last = id;
    return add_site(map->to, map->from, id);
}

static inline uint32_t known_site(SiteMap *map, FrameId frame, uint32_t frame_count)
{
    uint32_t *site = id_cache_at(&map->frames, frame, frame_count);
    if (!*site)
        *site = site_of_frame(map, frame);
    return *site;
}

uint32_t site_map_frame(SiteMap *map, FrameId frame)
{
    return known_site(map, frame, stack_table_size(map->from).frames);
}

uint32_t site_map_stack(SiteMap *map, StackId stack)
{
    TableSize size = stack_table_size(map->from);
    uint32_t node = *id_cache_at(&map->stacks, stack, size.stacks);
    if (node || stack == STACK_ROOT)
        return node;

    const StackNode *stacks = stack_table_stacks(map->from);
    uint32_t *known = map->stacks.results;
    for (; stack != STACK_ROOT && !known[stack]; stack = stacks[stack].caller)
        pending_push(&map->pending, stack);
    node = known[stack];
    while (map->pending.count) {
        stack = map->pending.ids[--map->pending.count];
        known[stack] = node =
            site_tree_push(map->to, node, known_site(map, stacks[stack].frame, size.frames));
    }
    return node;
}

void site_map_choose(SiteMap *map, const char *function, bool *chosen)
{
    const Site *sites = site_tree_sites(map->to, NULL);
    bool is_label = label_is_possible(function);
    for (FrameId id = 0; id < map->frames.size; id++) {
        uint32_t site = map->frames.results[id];
        if (site && !chosen[site])
            chosen[site] =
                g_str_equal(sites[site].name, function) ||
                (is_label && namesakes_select(map->to->namesakes, function, map->from, id));
    }
}

int site_compare(const Site *a, const Site *b)
{
    int order = strcmp(a->name, b->name);
    if (!order)
        order = g_strcmp0(a->label, b->label);
    if (!order)
        order = strcmp(a->file, b->file);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}
