#include "tests/unit/support/test.h"

#include <linux/capability.h>
#include <unistd.h>

#include "agent/kernel/programs.h"
#include "agent/process/perf_event.h"
#include "agent/sampler/table_pack.h"
#include "agent/sampler/task_labels.h"
#include "lib/base/error.h"

static bool may_freeze(const char *release, const char *version)
{
    return kernel_may_freeze(kernel_version_parse(release, version));
}

static void test_the_kernels_that_can_freeze(void **state)
{
    const char *unsafe[] = {"5.19.0-46-generic", "6.0.19", "6.1.35", "6.2.0-1012-aws", "6.3.9"};
    const char *safe[] = {
        "5.15.0-91-generic", "5.18.19", "6.1.36", "6.3.10", "6.4", "6.12.1", "7.0"};
    for (size_t i = 0; i < G_N_ELEMENTS(unsafe); i++)
        assert_true(may_freeze(unsafe[i], "#1 SMP"));
    for (size_t i = 0; i < G_N_ELEMENTS(safe); i++)
        assert_false(may_freeze(safe[i], "#1 SMP"));
}

static void test_debians_real_version_is_in_uname_v(void **state)
{
    assert_true(may_freeze("6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)"));
    assert_false(
        may_freeze("6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1 (2023-07-03)"));
}

static void test_capabilities_that_only_cost_names_are_warnings(void **state)
{
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    assert_true(host_check_capabilities(1 << CAP_SYS_ADMIN | 1 << CAP_SYS_PTRACE, warnings, NULL));
    assert_int_equal(warnings->len, 2);
    assert_contains((char *)warnings->pdata[0], "CAP_DAC_READ_SEARCH");
    assert_contains((char *)warnings->pdata[1], "CAP_SYSLOG");

    g_autoptr(GError) error = NULL;
    assert_false(host_check_capabilities(0, warnings, &error));
    assert_error_contains(error, "CAP_BPF, CAP_PERFMON, CAP_SYS_PTRACE");
}

static void test_the_verifiers_reason_is_its_last_line_before_the_totals(void **state)
{
    g_autofree char *reason = verifier_reason("0: R1=ctx()\n12: (85) call unknown#181\n"
                                              "invalid func unknown#181\n"
                                              "processed 12 insns (limit 1000000)\n");
    assert_string_equal(reason, "invalid func unknown#181");
}

static const struct unwind_rule RULES[] = {{0}, {.kind = UNWIND_SP, .cfa_offset = 8}};

static void test_a_table_indexes_its_rows_by_page(void **state)
{
    const struct unwind_row rows[] = {{0x401010, 1}, {0x401fff, 0}, {0x403000, 1}};
    UnwindRows table = {rows, 3, RULES, 2};
    assert_int_equal(table_line_count(&table), 2);
    struct table_line lines[2] = {0};
    table_pack(&table, lines);

    const uint32_t header[] = {0x401, 3, 20, 24};
    const uint32_t pages_and_rows[] = {20, 22, 22, 23, 0x01000001, 0xfff00000, 0x00000001};
    assert_memory_equal(lines[0].words, header, sizeof header);
    assert_memory_equal(lines[1].words, pages_and_rows, sizeof pages_and_rows);
    assert_memory_equal(&lines[1].words[8], RULES, sizeof RULES);
}

static void test_rows_out_of_order_or_without_a_rule_give_no_table(void **state)
{
    const struct unwind_row unsorted[] = {{0x9000, 0}, {0x1000, 0}}, no_rule[] = {{0x1000, 2}};
    assert_int_equal(table_line_count(&(UnwindRows){unsorted, 2, RULES, 2}), 0);
    assert_int_equal(table_line_count(&(UnwindRows){no_rule, 1, RULES, 2}), 0);
    assert_int_equal(table_line_count(&(UnwindRows){0}), 0);
}

static LabelSetId labels_for(TaskLabels *labels, uint32_t target, int process, int thread)
{
    struct task_names names = {0};
    g_snprintf(names.process, sizeof names.process, "p%d", process);
    g_snprintf(names.thread, sizeof names.thread, "t%d", thread);
    return task_labels_get(labels, target, &names);
}

static void test_each_target_has_a_quota_of_names(void **state)
{
    g_autoptr(StackTable) table = stack_table_new();
    g_autoptr(TaskLabels) labels = task_labels_new(table);
    for (int thread = 0; thread < MAX_THREAD_LABELS; thread++)
        labels_for(labels, 1, 0, thread);
    assert_string_equal(stack_table_label(table, labels_for(labels, 1, 0, 7), "thread"), "t7");

    for (int process = 0; process < MAX_PROCESS_LABELS; process++)
        labels_for(labels, 1, process, 999);
    LabelSetId past_threads = labels_for(labels, 1, 5, 1000);
    assert_string_equal(stack_table_label(table, past_threads, "process"), "p5");
    assert_string_equal(stack_table_label(table, past_threads, "thread"), OTHER_TASKS);
    assert_string_equal(stack_table_label(table, labels_for(labels, 1, 999, 0), "process"),
                        OTHER_TASKS);
    assert_string_equal(stack_table_label(table, labels_for(labels, 2, 999, 0), "process"), "p999");
}

static int64_t time_since_start(GArray *timers, unsigned index)
{
    int64_t time;
    assert_int_equal(read(g_array_index(timers, int, index), &time, sizeof time), sizeof time);
    return time;
}

/* A busy machine widens the gap, at times to a whole period, so it gets many tries. */
static void test_the_timers_of_different_cpus_are_out_of_step(void **state)
{
    const int64_t period = 2000000;
    for (int64_t tries = 0, gap = period; gap >= period; tries++) {
        assert_true(tries < 10000);
        g_autoptr(GError) error = NULL;
        g_autoptr(GArray) timers = perf_event_open_timers(period, 0, -1, &error);
        if (timers ? timers->len < 2 : error->code == KILN_ERROR_DENIED) {
            g_clear_error(&error);
            g_clear_pointer(&timers, g_array_unref);
            skip();
        }
        assert_non_null(timers);
        int64_t second = time_since_start(timers, 1);
        gap = time_since_start(timers, 0) - second;
        assert_true(gap > period / timers->len * 9 / 10);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_kernels_that_can_freeze),
        cmocka_unit_test(test_debians_real_version_is_in_uname_v),
        cmocka_unit_test(test_capabilities_that_only_cost_names_are_warnings),
        cmocka_unit_test(test_the_verifiers_reason_is_its_last_line_before_the_totals),
        cmocka_unit_test(test_a_table_indexes_its_rows_by_page),
        cmocka_unit_test(test_rows_out_of_order_or_without_a_rule_give_no_table),
        cmocka_unit_test(test_each_target_has_a_quota_of_names),
        cmocka_unit_test(test_the_timers_of_different_cpus_are_out_of_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
