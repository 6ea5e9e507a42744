#include "agent/targets/node_target.h"

#include "lib/base/time.h"

#define RESCAN_INTERVAL (10 * NS_PER_SECOND)
#define RETIREMENT ((SAMPLER_MAX_DELAY_SECONDS + 5) * NS_PER_SECOND)

typedef struct {
    Cgroup *cgroup;
    char *name;
    bool excluded;
    int64_t removed_at; /* by the node target's clock; 0 while it is sampled */
} Folder;

struct NodeTarget {
    Sampler *sampler;
    CgroupTree *cgroups;
    unsigned frequency;
    NodeUnits *units;
    GHashTable *folders; /* by TargetId */
    int64_t clock, next_scan;
    int64_t unprofiled; /* as of the last tick */
    GError *error;
};

static void folder_free(void *data)
{
    Folder *folder = data;
    cgroup_free(folder->cgroup);
    g_free(folder->name);
    g_free(folder);
}

NodeTarget *node_target_new(Sampler *sampler, CgroupTree *cgroups, unsigned frequency,
                            const Labels *labels)
{
    NodeTarget *node = g_new0(NodeTarget, 1);
    node->sampler = sampler;
    node->cgroups = cgroups;
    node->frequency = frequency;
    node->units = node_units_new(labels);
    node->folders = g_hash_table_new_full(NULL, NULL, NULL, folder_free);
    return node;
}

void node_target_free(NodeTarget *node)
{
    node_units_free(node->units);
    g_hash_table_unref(node->folders);
    g_clear_error(&node->error);
    g_free(node);
}

static gboolean has_cgroup(void *id, void *value, void *wanted)
{
    const Folder *folder = value;
    return !folder->removed_at && folder->cgroup->inode == ((Cgroup *)wanted)->inode;
}

/* Takes those of the groups that it adds. */
static bool add_folders(NodeTarget *node, GPtrArray *cgroups, bool excluded, GError **error)
{
    for (guint i = 0; i < cgroups->len; i++) {
        Cgroup *cgroup = cgroups->pdata[i];
        if (g_hash_table_find(node->folders, has_cgroup, cgroup))
            continue;
        TargetId id = excluded ? sampler_exclude_cgroup(node->sampler, cgroup->directory, error)
                               : sampler_add_cgroup(node->sampler, cgroup->directory, NULL,
                                                    node->frequency, error);
        if (!id)
            return false;
        Folder folder = {g_steal_pointer(&cgroups->pdata[i]),
                         i ? g_path_get_basename(cgroup->directory) : g_strdup(""), excluded};
        g_hash_table_insert(node->folders, GUINT_TO_POINTER(id), g_memdup2(&folder, sizeof folder));
    }
    return true;
}

static void remove_folder(NodeTarget *node, void *id, Folder *folder)
{
    if (folder->removed_at)
        return;
    sampler_remove_target(node->sampler, GPOINTER_TO_UINT(id));
    folder->removed_at = node->clock;
}

static void stop_sampling(void *id, void *folder, void *node)
{
    if (!((Folder *)folder)->excluded)
        remove_folder(node, id, folder);
}

static bool exclude_pods(NodeTarget *node, GError **error)
{
    if (!cgroup_tree_scan(node->cgroups, error))
        return false;
    g_autoptr(GPtrArray) kubepods = cgroup_tree_kubepods(node->cgroups);
    return add_folders(node, kubepods, true, error);
}

static void scan(NodeTarget *node)
{
    g_clear_error(&node->error);
    /* Without knowing where pods are, it would sample those that must not be. */
    if (exclude_pods(node, &node->error)) {
        g_autoptr(GPtrArray) folders = cgroup_tree_unit_folders(node->cgroups);
        add_folders(node, folders, false, &node->error);
    } else {
        g_hash_table_foreach(node->folders, stop_sampling, node);
    }
    node->next_scan = node->clock + RESCAN_INTERVAL;
}

/* True to forget the folder, whose late samples have all come. */
static gboolean tend_folder(void *id, void *value, void *data)
{
    NodeTarget *node = data;
    Folder *folder = value;
    if (!folder->removed_at && !cgroup_exists(folder->cgroup)) {
        remove_folder(node, id, folder);
        node->next_scan = 0;
    }
    return folder->removed_at && node->clock - folder->removed_at > RETIREMENT;
}

void node_target_tick(NodeTarget *node, const Tick *tick, int64_t unwanted, GPtrArray *profiles)
{
    for (guint i = 0; i < tick->samples->len; i++) {
        const TargetSample *sample = &g_array_index(tick->samples, TargetSample, i);
        const Folder *folder = g_hash_table_lookup(node->folders, GUINT_TO_POINTER(sample->target));
        if (folder)
            node_units_add(node->units, tick, folder->name, sample);
    }
    int64_t unprofiled = unwanted + (int64_t)sampler_stats(node->sampler).excluded_ns;
    node_units_end_tick(node->units, tick, unprofiled - node->unprofiled, profiles);
    node->unprofiled = unprofiled;
    if (tick->last)
        return;

    node->clock += MAX(tick->elapsed, 1);
    g_hash_table_foreach_remove(node->folders, tend_folder, node);
    if (node->clock >= node->next_scan)
        scan(node);
}

const GError *node_target_error(const NodeTarget *node)
{
    return node->error;
}
