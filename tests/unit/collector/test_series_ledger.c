#include "collector/store/series_ledger.h"
#include "tests/unit/support/test.h"

#define LIMIT 100
#define TODAY 20000

static Series *series_of(const char *source, const char *name, int number)
{
    g_autoptr(Labels) labels = labels_new();
    g_autofree char *value = g_strdup_printf("%d", number);
    labels_set(labels, "namespace", "shop");
    labels_set(labels, "source", source);
    labels_set(labels, name, value);
    return series_new(labels, PROFILE_TYPE_CPU);
}

static void learn(SeriesLedger *ledger, const char *source, const char *name, int count, int day)
{
    for (int i = 0; i < count; i++) {
        g_autoptr(Series) series = series_of(source, name, day * 1000 + i);
        series_ledger_learn(ledger, series->key, day);
    }
}

/* How many of `count` new series keep their value. */
static int kept(SeriesLedger *ledger, const char *source, const char *name, int first, int count)
{
    int same = 0;
    for (int i = first; i < first + count; i++) {
        g_autoptr(Series) series = series_of(source, name, i);
        g_autoptr(Series) stored =
            series_ledger_admit(ledger, series, TODAY * NS_PER_DAY, true, NULL);
        same += stored == series;
    }
    return same;
}

static void test_a_slow_runaway_counts_over_all_days(void **state)
{
    g_autoptr(SeriesLedger) ledger = series_ledger_new(LIMIT, TODAY);
    for (int day = TODAY - 9; day < TODAY; day++)
        learn(ledger, "push", "request", 10, day);
    assert_int_equal(kept(ledger, "push", "request", 0, 50), 10);
    assert_int_equal(kept(ledger, "ebpf", "pod", 0, 20), 20);
}

static void test_a_late_series_that_is_read_back_counts_once(void **state)
{
    g_autoptr(SeriesLedger) ledger = series_ledger_new(LIMIT, TODAY);
    assert_int_equal(kept(ledger, "push", "request", (TODAY - 1) * 1000, 40), 40);
    learn(ledger, "push", "request", 40, TODAY - 1);
    assert_int_equal(kept(ledger, "push", "request", 0, LIMIT), LIMIT - 40);
}

static void test_the_pods_of_earlier_days_do_not_count(void **state)
{
    g_autoptr(SeriesLedger) ledger = series_ledger_new(LIMIT, TODAY);
    for (int day = TODAY - 9; day < TODAY; day++) {
        learn(ledger, "push", "pod", 40, day);
        learn(ledger, "ebpf", "pod", 40, day);
    }
    assert_int_equal(kept(ledger, "ebpf", "pod", 0, 200), LIMIT - 1);
}

static void test_the_day_after_a_drop_allows_a_tenth_and_keeps_its_pods(void **state)
{
    g_autoptr(Series) sent = series_of("ebpf", "pod", 0);
    g_autoptr(Labels) labels = labels_copy(sent->labels);
    labels_set(labels, "pod", DROPPED_VALUE);
    g_autoptr(Series) pooled = series_new_pooled(labels, sent);

    for (int age = 1; age <= 2; age++) {
        g_autoptr(SeriesLedger) ledger = series_ledger_new(LIMIT, TODAY);
        learn(ledger, "ebpf", "pod", LIMIT, TODAY - age);
        series_ledger_learn(ledger, pooled->key, TODAY - age);
        assert_int_equal(kept(ledger, "ebpf", "pod", 0, 50), age == 1 ? LIMIT / 10 : 50);
        assert_int_equal(kept(ledger, "push", "pod", (TODAY - age) * 1000, 5), 5);
    }
}

static void test_a_store_that_is_far_past_the_limit_still_takes_other_series(void **state)
{
    g_autoptr(SeriesLedger) ledger = series_ledger_new(LIMIT, TODAY);
    learn(ledger, "upload", "request", 5 * LIMIT, TODAY - 3);
    assert_int_equal(kept(ledger, "upload", "request", 0, 10), 0);
    assert_int_equal(kept(ledger, "ebpf", "pod", 0, 20), 20);
}

static void test_one_label_after_another_ends_at_twice_the_limit(void **state)
{
    g_autoptr(SeriesLedger) ledger = series_ledger_new(LIMIT, TODAY);
    int all = 0;
    for (char name[] = "a"; *name <= 'z'; ++*name)
        all += kept(ledger, "push", name, 0, 3 * LIMIT);
    assert_in_range(all, 2 * LIMIT - 5, 2 * LIMIT);
}

static void test_names_of_labels_that_never_repeat_are_dropped(void **state)
{
    g_autoptr(SeriesLedger) ledger = series_ledger_new(1000, TODAY);
    for (int i = 0; i < 3000; i++) {
        g_autofree char *name = g_strdup_printf("name_%d", i);
        g_autoptr(Series) series = series_of("push", name, 1);
        g_autoptr(Series) stored =
            series_ledger_admit(ledger, series, TODAY * NS_PER_DAY, true, NULL);
        assert_string_equal(labels_get(stored->labels, "label_names"),
                            i < 1000 ? "" : DROPPED_VALUE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_slow_runaway_counts_over_all_days),
        cmocka_unit_test(test_a_late_series_that_is_read_back_counts_once),
        cmocka_unit_test(test_the_pods_of_earlier_days_do_not_count),
        cmocka_unit_test(test_the_day_after_a_drop_allows_a_tenth_and_keeps_its_pods),
        cmocka_unit_test(test_a_store_that_is_far_past_the_limit_still_takes_other_series),
        cmocka_unit_test(test_one_label_after_another_ends_at_twice_the_limit),
        cmocka_unit_test(test_names_of_labels_that_never_repeat_are_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
