#include "agent/targets/node_units.h"
#include "lib/profile/profile.h"
#include "tests/unit/support/test.h"

static TargetSample sample_in(StackTable *table, const char *group, FrameKind kind)
{
    FrameId frame = stack_table_add_named_frame(table, "work", kind);
    return (TargetSample){
        .container = group, .stack = stack_table_push(table, STACK_ROOT, frame), .weight = 7};
}

static GPtrArray *end_tick(NodeUnits *units, const Tick *tick, int64_t unprofiled)
{
    GPtrArray *profiles = profile_array_new();
    node_units_end_tick(units, tick, unprofiled, profiles);
    return profiles;
}

static void test_groups_are_named_as_units_that_last(void **state)
{
    static const struct {
        const char *folder, *group, *unit;
        FrameKind kind;
    } cases[] = {
        {"system.slice", "kubelet.service", "kubelet.service"},
        {"system.slice", "k3s-agent-2.service", "k3s-agent-2.service"},
        {"system.slice", "containerd.service", "containerd.service", FRAME_KERNEL},
        {"system-sshd.slice", "sshd@3-10.0.0.1:22-10.0.0.2:5.service", "sshd@*.service"},
        {"user-1000.slice", "session-c12.scope", "session-*.scope"},
        {"system.slice", "docker-0fe1ab.scope", "docker-*.scope"},
        {"system.slice", "run-r0fe1ab.service", "run-*.service"},
        {"user.slice", "user-1000.slice", "user-*.slice"},
        {"", "init.scope", "init.scope"},
        {"podruntime", "kubelet", "podruntime/kubelet"},
        {"system", "dad", "system/dad"},
        {"docker", "0fe1ab", "docker/*"},
        {"init", "", "init"},
        {"", "", "root"},
        {"", "", "root", FRAME_KERNEL},
        {"", ".", "kernel", FRAME_KERNEL},
        {"", "\xff.scope", "\xef\xbf\xbd.scope"},
    };
    g_autoptr(StackTable) table = stack_table_new();
    g_autoptr(Labels) labels = labels_new();
    labels_set(labels, "node", "n1");
    Tick tick = {.table = table};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(NodeUnits) units = node_units_new(labels);
        TargetSample sample = sample_in(table, cases[i].group, cases[i].kind);
        node_units_add(units, &tick, cases[i].folder, &sample);
        g_autoptr(GPtrArray) profiles = end_tick(units, &tick, 0);
        assert_int_equal(profiles->len, 1);
        g_autofree char *text = labels_to_string(((Profile *)profiles->pdata[0])->labels);
        g_autofree char *expected = g_strdup_printf(
            "{node=\"n1\", node_unit=\"%s\", service=\"%s\"}", cases[i].unit, cases[i].unit);
        assert_string_equal(text, expected);
    }
}

static void test_units_past_the_limit_lose_no_time_and_idle_ones_keep_running(void **state)
{
    g_autoptr(StackTable) table = stack_table_new();
    g_autoptr(Labels) labels = labels_new();
    g_autoptr(NodeUnits) units = node_units_new(labels);
    Tick tick = {.table = table, .elapsed = 1000};
    for (unsigned i = 0; i < 1000; i++) {
        g_autofree char *group = g_strdup_printf("s%u.service", i);
        TargetSample sample = sample_in(table, group, FRAME_NATIVE);
        node_units_add(units, &tick, "system.slice", &sample);
    }
    static const int64_t unprofiled[] = {5, 0}, totals[] = {7005, 0};
    for (size_t second = 0; second < G_N_ELEMENTS(totals); second++) {
        g_autoptr(GPtrArray) profiles = end_tick(units, &tick, unprofiled[second]);
        assert_int_equal(profiles->len, MAX_NODE_UNITS + 2);
        int64_t total = 0;
        for (guint i = 0; i < profiles->len; i++) {
            total += profile_total(profiles->pdata[i]);
            assert_int_equal(((Profile *)profiles->pdata[i])->pod_time, 1000);
        }
        assert_int_equal(total, totals[second]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_groups_are_named_as_units_that_last),
        cmocka_unit_test(test_units_past_the_limit_lose_no_time_and_idle_ones_keep_running),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
