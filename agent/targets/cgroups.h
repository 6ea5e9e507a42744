/* Finds pods in the cgroup file system, from their UIDs alone. It knows the layouts of cgroup v1,
 * v2 and hybrid, of the kubelet's cgroupfs and systemd drivers, and of any kubelet cgroup root. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct CgroupTree CgroupTree;

typedef struct {
    char *directory;       /* in v1's pids hierarchy where that is mounted, else on v2 */
    char *timer_directory; /* the same group where perf events can be scoped to it, or NULL */
    uint64_t inode;
} Cgroup;

/* `root` is where the node's /sys/fs/cgroup is mounted. */
CgroupTree *cgroup_tree_open(const char *root, GError **error);
void cgroup_tree_free(CgroupTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CgroupTree, cgroup_tree_free)

/* "v1", "v2" or "hybrid". */
const char *cgroup_tree_version(const CgroupTree *tree);

/* Looks for the kubelet's groups again, which costs a walk of the tree. False if there are none. */
bool cgroup_tree_scan(CgroupTree *tree, GError **error);

/* NULL if the pod has no group now. Costs a few calls of stat. */
Cgroup *cgroup_tree_find_pod(const CgroupTree *tree, const char *uid);
void cgroup_free(Cgroup *cgroup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cgroup, cgroup_free)

/* The groups that the last scan found, in which the kubelet keeps pods. */
GPtrArray *cgroup_tree_kubepods(const CgroupTree *tree);

/* The root, and then up to MAX_UNIT_FOLDERS groups that hold the node's units: systemd's slices,
 * and another init system's groups at the top. */
#define MAX_UNIT_FOLDERS 64
GPtrArray *cgroup_tree_unit_folders(const CgroupTree *tree);

/* False once the group was removed, even if another has taken its name. */
bool cgroup_exists(const Cgroup *cgroup);

/* The processes in those groups below the pod's whose names `include` accepts. */
unsigned pod_cgroup_count_processes(const Cgroup *cgroup,
                                    bool (*include)(const char *name, const void *data),
                                    const void *data);

#define CONTAINER_ID_LENGTH 64

/* Copies the id out of the name that containerd, CRI-O or Docker gives a container's group. False
 * for any other name. */
bool cgroup_container_id(const char *name, char id[CONTAINER_ID_LENGTH + 1]);
