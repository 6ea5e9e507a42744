/* What keeps one pod from costing the others: quotas, errands, and an end to polling. */
#include <glib/gstdio.h>

#include "agent/files/errand.h"
#include "agent/process/quota.h"
#include "agent/targets/target_set.h"
#include "lib/kube/target.h"
#include "lib/profile/profile.h"
#include "tests/unit/support/test.h"

static void test_a_target_gets_three_quarters_of_what_others_leave(void **state)
{
    Quota quota = quota_of(1600);
    assert_false(quota_take(&quota, 1, 1201));
    assert_true(quota_take(&quota, 1, 1200));
    assert_false(quota_take(&quota, 1, 1));
    assert_true(quota_take(&quota, 2, 300));
    assert_int_equal(quota_room(&quota, 1), 0);
    assert_int_equal(quota_room(&quota, 3), 75);
    quota_give_back(&quota, 1, 1200);
    assert_int_equal(quota_room(&quota, 2), 900);
    quota_clear(&quota);
}

static GMutex gate;

static void pass_gate(void *box)
{
    g_mutex_lock(&gate);
    g_mutex_unlock(&gate);
}

static void count(void *box)
{
    ++*(int *)box;
}

static void test_a_hung_errand_closes_only_its_own_place_until_it_returns(void **state)
{
    const unsigned ample_ms = 60000;
    ErrandPlace hung = {PLACE_DEVICE, 1}, other = {PLACE_DEVICE, 2};
    int *runs = g_atomic_rc_box_new0(int);
    g_mutex_lock(&gate);
    assert_int_equal(errand_run(hung, 1, pass_gate, runs, NULL), ERRAND_OVERDUE);
    assert_int_equal(errand_run(hung, ample_ms, count, runs, NULL), ERRAND_REFUSED);
    assert_int_equal(errand_run(other, ample_ms, count, runs, NULL), ERRAND_DONE);
    g_mutex_unlock(&gate);
    while (errand_run(hung, ample_ms, count, runs, NULL) == ERRAND_REFUSED)
        g_thread_yield();
    assert_int_equal(*runs, 2);
    g_atomic_rc_box_release(runs);
}

static bool timer_is_set(void)
{
    int priority, timeout_ms;
    g_main_context_acquire(NULL);
    g_main_context_prepare(NULL, &priority);
    g_main_context_query(g_main_context_default(), priority, &timeout_ms, NULL, 0);
    g_main_context_release(NULL);
    return timeout_ms >= 0;
}

/* Lets the poll that is due run, and says whether it has set another. */
static bool polls_after(TargetSet *set, int64_t seconds)
{
    g_autoptr(StackTable) table = stack_table_new();
    g_autoptr(GArray) samples = g_array_new(false, false, sizeof(TargetSample));
    Tick tick = {time_now() / NS_PER_SECOND, seconds * NS_PER_SECOND, table, samples};
    g_ptr_array_unref(target_set_tick(set, &tick));
    while (timer_is_set() && !g_main_context_iteration(NULL, true))
        continue;
    return timer_is_set();
}

static void test_a_pod_with_no_cgroup_is_polled_only_at_first(void **state)
{
    g_autofree char *root = g_dir_make_tmp("kiln-cgroups-XXXXXX", NULL);
    g_autofree char *marker = g_build_filename(root, "cgroup.controllers", NULL);
    assert_true(g_file_set_contents(marker, "", 0, NULL));
    g_autoptr(CgroupTree) cgroups = cgroup_tree_open(root, NULL);
    TargetSet *set = target_set_new(NULL, cgroups, 999);
    g_autoptr(json_t) pod =
        json_pack("{s{ss ss ss s{ss} s{ss}} s{ss}}", "metadata", "namespace", "prod", "name",
                  "shop", "uid", "uid-1", "labels", TARGET_LABEL, "true", "annotations",
                  TARGET_ANNOTATION, "{\"frequency\": 49}", "spec", "nodeName", "node-1");
    target_set_change(set, NULL, pod);
    assert_true(polls_after(set, 29));
    assert_false(polls_after(set, 1));
    target_set_free(set);
    g_remove(marker);
    g_remove(root);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_target_gets_three_quarters_of_what_others_leave),
        cmocka_unit_test(test_a_hung_errand_closes_only_its_own_place_until_it_returns),
        cmocka_unit_test(test_a_pod_with_no_cgroup_is_polled_only_at_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
