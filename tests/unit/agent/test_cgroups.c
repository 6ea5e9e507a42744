/* The layouts that this machine cannot have are rebuilt from directories. */
#include <ftw.h>
#include <glib/gstdio.h>

#include "agent/targets/cgroups.h"
#include "tests/unit/support/test.h"

#define UID "0b1c2d3e-1111-2222-3333-444455556666"
#define SLICE_UID "0b1c2d3e_1111_2222_3333_444455556666"
#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static int make_root(void **state)
{
    *state = g_dir_make_tmp("kiln-cgroups-XXXXXX", NULL);
    return 0;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    return g_remove(path);
}

static int remove_root(void **state)
{
    g_autofree char *root = *state;
    return nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *root, const char *directory, const char *file, const char *text)
{
    g_autofree char *parent = g_build_filename(root, directory, NULL);
    g_autofree char *path = g_build_filename(parent, file, NULL);
    assert_int_equal(g_mkdir_with_parents(parent, 0700), 0);
    if (file)
        assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

static Cgroup *find(const char *root, const char *version)
{
    g_autoptr(CgroupTree) tree = cgroup_tree_open(root, NULL);
    assert_string_equal(cgroup_tree_version(tree), version);
    assert_true(cgroup_tree_scan(tree, NULL));
    assert_null(cgroup_tree_find_pod(tree, "99999999-1111-2222-3333-444455556666"));
    Cgroup *cgroup = cgroup_tree_find_pod(tree, UID);
    assert_non_null(cgroup);
    return cgroup;
}

static void test_pods_are_found_under_every_driver_class_and_root(void **state)
{
    static const char *const paths[] = {
        "/kubepods/pod" UID,
        "/kubepods/burstable/pod" UID,
        "/kubelet/kubepods/besteffort/pod" UID,
        "/docker/" ID "/kubelet/kubepods/burstable/pod" UID,
        "/kubepods.slice/kubepods-pod" SLICE_UID ".slice",
        "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" SLICE_UID ".slice",
        "/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-besteffort.slice/"
        "kubelet-kubepods-besteffort-pod" SLICE_UID ".slice",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autofree char *root = g_strdup_printf("%s/%zu", (char *)*state, i);
        put(root, "", "cgroup.controllers", "");
        put(root, "system.slice/containerd.service", NULL, NULL);
        put(root, paths[i], NULL, NULL);
        g_autoptr(Cgroup) cgroup = find(root, "v2");
        assert_string_equal(cgroup->directory + strlen(root), paths[i]);
        assert_null(cgroup->timer_directory);
    }
}

static void test_v1_samples_pids_and_scopes_timers_to_perf_event(void **state)
{
    put(*state, "pids", "cgroup.procs", "");
    put(*state, "perf_event", "cgroup.procs", "");
    put(*state, "pids/kubepods/pod" UID, NULL, NULL);
    put(*state, "perf_event/kubepods/pod" UID, NULL, NULL);
    g_autoptr(Cgroup) cgroup = find(*state, "v1");
    assert_contains(cgroup->directory, "/pids/kubepods/pod" UID);
    assert_contains(cgroup->timer_directory, "/perf_event/kubepods/pod" UID);
}

static void test_a_hybrid_host_needs_no_pods_on_v2(void **state)
{
    put(*state, "pids", "cgroup.procs", "");
    put(*state, "unified", "cgroup.controllers", "");
    put(*state, "pids/kubepods/pod" UID, NULL, NULL);
    g_autoptr(Cgroup) old_runtime = find(*state, "hybrid");
    assert_contains(old_runtime->directory, "/pids/");
    assert_null(old_runtime->timer_directory);

    put(*state, "unified/kubepods/pod" UID, NULL, NULL);
    g_autoptr(Cgroup) new_runtime = find(*state, "hybrid");
    assert_contains(new_runtime->timer_directory, "/unified/kubepods/pod" UID);
}

static void test_a_wrong_root_names_the_flag(void **state)
{
    g_autoptr(GError) error = NULL;
    assert_null(cgroup_tree_open(*state, &error));
    assert_error_contains(error, "--cgroup-root");

    g_clear_error(&error);
    put(*state, "", "cgroup.controllers", "");
    g_autoptr(CgroupTree) tree = cgroup_tree_open(*state, NULL);
    assert_false(cgroup_tree_scan(tree, &error));
    assert_error_contains(error, "no kubepods group");
}

static void test_a_group_that_was_made_again_is_another(void **state)
{
    put(*state, "", "cgroup.controllers", "");
    put(*state, "kubepods/pod" UID, NULL, NULL);
    g_autoptr(Cgroup) cgroup = find(*state, "v2");
    assert_true(cgroup_exists(cgroup));

    g_autofree char *aside = g_strconcat(cgroup->directory, "-old", NULL);
    assert_int_equal(g_rename(cgroup->directory, aside), 0);
    put(*state, "kubepods/pod" UID, NULL, NULL);
    assert_false(cgroup_exists(cgroup));
}

static bool is_named(const char *name, const void *wanted)
{
    return g_str_equal(name, wanted);
}

static void test_processes_are_counted_in_chosen_containers_and_below(void **state)
{
    put(*state, "", "cgroup.controllers", "");
    put(*state, "kubepods/pod" UID "/sandbox", "cgroup.procs", "1\n");
    put(*state, "kubepods/pod" UID "/app", "cgroup.procs", "20\n21\n");
    put(*state, "kubepods/pod" UID "/app/worker", "cgroup.procs", "300\n");
    g_autoptr(Cgroup) cgroup = find(*state, "v2");
    assert_int_equal(pod_cgroup_count_processes(cgroup, is_named, "app"), 3);
}

static void test_container_ids_are_read_from_each_runtimes_names(void **state)
{
    static const char *const containers[] = {ID, "cri-containerd-" ID ".scope", "crio-" ID,
                                             "crio-" ID ".scope", "docker-" ID ".scope"};
    char id[CONTAINER_ID_LENGTH + 1];
    for (size_t i = 0; i < G_N_ELEMENTS(containers); i++) {
        assert_true(cgroup_container_id(containers[i], id));
        assert_string_equal(id, ID);
    }
    assert_false(cgroup_container_id("crio-conmon-" ID ".scope", id));
    assert_false(cgroup_container_id("", id));
    assert_false(cgroup_container_id("0123abcd", id));
}

#define test_in_root(name) cmocka_unit_test_setup_teardown(name, make_root, remove_root)

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_root(test_pods_are_found_under_every_driver_class_and_root),
        test_in_root(test_v1_samples_pids_and_scopes_timers_to_perf_event),
        test_in_root(test_a_hybrid_host_needs_no_pods_on_v2),
        test_in_root(test_a_wrong_root_names_the_flag),
        test_in_root(test_a_group_that_was_made_again_is_another),
        test_in_root(test_processes_are_counted_in_chosen_containers_and_below),
        test_in_root(test_container_ids_are_read_from_each_runtimes_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
