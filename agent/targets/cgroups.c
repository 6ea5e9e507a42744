#include "agent/targets/cgroups.h"

#include <dirent.h>
#include <sys/stat.h>

#include "lib/base/error.h"

/* Deep enough for a kind node under rootless Podman, seen from its host. */
#define MAX_KUBEPODS_DEPTH 8
#define MAX_CONTAINER_DEPTH 8

struct CgroupTree {
    const char *version;
    char *hierarchy;
    char *timer_hierarchy; /* or NULL */
    GPtrArray *kubepods;   /* paths from the hierarchy's root */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

static char *directory_with(const char *root, const char *name, const char *file)
{
    g_autofree char *path = g_build_filename(root, name, file, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS) ? g_build_filename(root, name, NULL) : NULL;
}

CgroupTree *cgroup_tree_open(const char *root, GError **error)
{
    g_autoptr(CgroupTree) tree = g_new0(CgroupTree, 1);
    tree->kubepods = g_ptr_array_new_with_free_func(g_free);
    tree->version = "v2";
    tree->hierarchy = directory_with(root, "", "cgroup.controllers");
    if (tree->hierarchy)
        return g_steal_pointer(&tree);

    /* On a hybrid host every runtime fills v1, but only newer ones also fill v2. */
    g_autofree char *unified = directory_with(root, "unified", "cgroup.controllers");
    tree->version = unified ? "hybrid" : "v1";
    tree->hierarchy = directory_with(root, "pids", "cgroup.procs");
    tree->timer_hierarchy = directory_with(root, "perf_event", "cgroup.procs");
    if (!tree->hierarchy)
        tree->hierarchy = g_strdup(unified);
    if (!tree->timer_hierarchy)
        tree->timer_hierarchy = g_strdup(unified);
    if (tree->hierarchy)
        return g_steal_pointer(&tree);

    fail_with(error, KILN_ERROR_NOT_FOUND,
              "%s holds neither cgroup v2 nor v1's pids hierarchy; mount the node's /sys/fs/cgroup "
              "and name it with --cgroup-root",
              root);
    return NULL;
}

void cgroup_tree_free(CgroupTree *tree)
{
    if (!tree)
        return;
    g_free(tree->hierarchy);
    g_free(tree->timer_hierarchy);
    g_ptr_array_unref(tree->kubepods);
    g_free(tree);
}

const char *cgroup_tree_version(const CgroupTree *tree)
{
    return tree->version;
}

static GPtrArray *subgroups(const char *directory)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(DIR) listing = opendir(directory);
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
            g_ptr_array_add(names, g_strdup(entry->d_name));
    return names;
}

static bool is_kubepods(const char *name)
{
    return g_str_equal(name, "kubepods") || g_str_has_suffix(name, "kubepods.slice");
}

static void scan_below(CgroupTree *tree, const char *path, unsigned depth)
{
    g_autofree char *directory = g_build_filename(tree->hierarchy, path, NULL);
    g_autoptr(GPtrArray) names = subgroups(directory);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *child = g_build_filename(path, name, NULL);
        if (is_kubepods(name))
            g_ptr_array_add(tree->kubepods, g_steal_pointer(&child));
        else if (depth < MAX_KUBEPODS_DEPTH)
            scan_below(tree, child, depth + 1);
    }
}

bool cgroup_tree_scan(CgroupTree *tree, GError **error)
{
    g_ptr_array_set_size(tree->kubepods, 0);
    scan_below(tree, "/", 1);
    return tree->kubepods->len > 0 ||
           fail_with(error, KILN_ERROR_NOT_FOUND,
                     "there is no kubepods group below %s; mount the node's /sys/fs/cgroup at "
                     "--cgroup-root, and leave the kubelet's cgroupsPerQOS on",
                     tree->hierarchy);
}

/* `qos` is NULL for a Guaranteed pod. A systemd slice repeats its parents' names, joined by dashes,
 * so the dashes of the UID become underscores. */
static char *pod_path(const char *kubepods, const char *qos, const char *uid)
{
    if (!g_str_has_suffix(kubepods, ".slice"))
        return qos ? g_strdup_printf("%s/%s/pod%s", kubepods, qos, uid)
                   : g_strdup_printf("%s/pod%s", kubepods, uid);

    g_autofree char *stem = g_path_get_basename(kubepods);
    *strrchr(stem, '.') = '\0';
    g_autofree char *escaped = g_strdelimit(g_strdup(uid), "-", '_');
    return qos ? g_strdup_printf("%s/%s-%s.slice/%s-%s-pod%s.slice", kubepods, stem, qos, stem, qos,
                                 escaped)
               : g_strdup_printf("%s/%s-pod%s.slice", kubepods, stem, escaped);
}

static Cgroup *cgroup_at(const CgroupTree *tree, const char *path)
{
    g_autofree char *directory = g_build_filename(tree->hierarchy, path, NULL);
    struct stat info;
    if (stat(directory, &info) != 0)
        return NULL;
    Cgroup *cgroup = g_new0(Cgroup, 1);
    cgroup->directory = g_steal_pointer(&directory);
    cgroup->inode = info.st_ino;
    if (tree->timer_hierarchy)
        cgroup->timer_directory = directory_with(tree->timer_hierarchy, path, "");
    return cgroup;
}

Cgroup *cgroup_tree_find_pod(const CgroupTree *tree, const char *uid)
{
    static const char *const classes[] = {"burstable", "besteffort", NULL};
    for (guint i = 0; i < tree->kubepods->len; i++) {
        for (size_t qos = 0; qos < G_N_ELEMENTS(classes); qos++) {
            g_autofree char *path = pod_path(tree->kubepods->pdata[i], classes[qos], uid);
            Cgroup *cgroup = cgroup_at(tree, path);
            if (cgroup)
                return cgroup;
        }
    }
    return NULL;
}

static void append_cgroup(GPtrArray *cgroups, const CgroupTree *tree, const char *path)
{
    Cgroup *cgroup = cgroup_at(tree, path);
    if (cgroup)
        g_ptr_array_add(cgroups, cgroup);
}

GPtrArray *cgroup_tree_kubepods(const CgroupTree *tree)
{
    GPtrArray *cgroups = g_ptr_array_new_with_free_func((GDestroyNotify)cgroup_free);
    for (guint i = 0; i < tree->kubepods->len; i++)
        append_cgroup(cgroups, tree, tree->kubepods->pdata[i]);
    return cgroups;
}

GPtrArray *cgroup_tree_unit_folders(const CgroupTree *tree)
{
    GPtrArray *folders = g_ptr_array_new_with_free_func((GDestroyNotify)cgroup_free);
    append_cgroup(folders, tree, "/");
    /* Level by level, so that the limit takes only the deepest. */
    for (guint parent = 0; parent < folders->len; parent++) {
        const char *directory = ((Cgroup *)folders->pdata[parent])->directory;
        g_autoptr(GPtrArray) names = subgroups(directory);
        for (guint i = 0; i < names->len && folders->len <= MAX_UNIT_FOLDERS; i++) {
            const char *name = names->pdata[i];
            g_autofree char *path = g_build_filename(directory, name, NULL);
            bool holds_units = g_str_has_suffix(name, ".slice") || (!parent && !strchr(name, '.'));
            if (holds_units && !is_kubepods(name))
                append_cgroup(folders, tree, path + strlen(tree->hierarchy));
        }
    }
    return folders;
}

void cgroup_free(Cgroup *cgroup)
{
    if (!cgroup)
        return;
    g_free(cgroup->directory);
    g_free(cgroup->timer_directory);
    g_free(cgroup);
}

bool cgroup_exists(const Cgroup *cgroup)
{
    struct stat info;
    return stat(cgroup->directory, &info) == 0 && info.st_ino == cgroup->inode;
}

static unsigned count_processes(const char *parent, const char *name, unsigned depth)
{
    g_autofree char *directory = g_build_filename(parent, name, NULL);
    g_autofree char *path = g_build_filename(directory, "cgroup.procs", NULL);
    g_autofree char *pids = NULL;
    unsigned count = 0;
    if (g_file_get_contents(path, &pids, NULL, NULL))
        for (const char *at = pids; *at; at++)
            count += *at == '\n';

    g_autoptr(GPtrArray) names = subgroups(directory);
    for (guint i = 0; i < names->len && depth < MAX_CONTAINER_DEPTH; i++)
        count += count_processes(directory, names->pdata[i], depth + 1);
    return count;
}

unsigned pod_cgroup_count_processes(const Cgroup *cgroup,
                                    bool (*include)(const char *name, const void *data),
                                    const void *data)
{
    g_autoptr(GPtrArray) names = subgroups(cgroup->directory);
    unsigned count = 0;
    for (guint i = 0; i < names->len; i++)
        if (include(names->pdata[i], data))
            count += count_processes(cgroup->directory, names->pdata[i], 1);
    return count;
}

bool cgroup_container_id(const char *name, char id[CONTAINER_ID_LENGTH + 1])
{
    /* CRI-O's monitor has a group beside the container's, with the same id. */
    if (g_str_has_prefix(name, "crio-conmon-"))
        return false;
    const char *dash = strrchr(name, '-');
    const char *start = dash ? dash + 1 : name;
    if (strspn(start, "0123456789abcdef") != CONTAINER_ID_LENGTH)
        return false;
    g_strlcpy(id, start, CONTAINER_ID_LENGTH + 1);
    return true;
}
